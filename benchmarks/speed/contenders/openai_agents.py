"""OpenAI's Agents SDK with Temporal's plugin. With `local`, the model and the read are local activities,
and the sandbox is off.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from agents import Agent, OpenAIProvider, RunConfig, Runner, function_tool
from openai import AsyncOpenAI
from temporalio import workflow
from temporalio.client import Client
from temporalio.openai_agents import ModelActivityParameters, OpenAIAgentsPlugin
from temporalio.openai_agents.workflow import activity_as_tool

from benchmarks.speed.contenders import Entrant
from benchmarks.speed.contenders.on_temporal import TIMEOUT, conversations, get_order, refund_order
from benchmarks.speed.work import INSTRUCTIONS


@function_tool(name_override="get_order")
async def get_order_locally(order_id: str) -> dict[str, str]:
    """Look up an order."""
    return await workflow.execute_local_activity(get_order, order_id, start_to_close_timeout=TIMEOUT)


@workflow.defn
class Conversation:
    @workflow.init
    def __init__(self, local: bool) -> None:
        read = get_order_locally if local else activity_as_tool(get_order, start_to_close_timeout=TIMEOUT)
        write = activity_as_tool(refund_order, start_to_close_timeout=TIMEOUT)
        self._agent = Agent(name="shop", model="stub", instructions=INSTRUCTIONS, tools=[read, write])
        self._items: list[Any] = []

    @workflow.run
    async def run(self, local: bool) -> None:
        await workflow.wait_condition(lambda: False)

    @workflow.update
    async def turn(self, text: str) -> str:
        said = {"role": "user", "content": [{"type": "input_text", "text": text}]}
        result = await Runner.run(
            self._agent, [*self._items, said], run_config=RunConfig(tracing_disabled=True)
        )
        self._items = result.to_input_list()
        return result.final_output


@asynccontextmanager
async def running(address: str, folder: Path, *, local: bool) -> AsyncIterator[Entrant]:
    plugin = OpenAIAgentsPlugin(
        model_params=ModelActivityParameters(use_local_activity=local),
        model_provider=OpenAIProvider(openai_client=AsyncOpenAI(max_retries=0), use_responses=False),
        add_temporal_spans=False,
    )
    client = await Client.connect(address, plugins=[plugin])
    async with conversations(
        client, Conversation, [get_order, refund_order], [local], sandbox=not local
    ) as entrant:
        yield entrant
