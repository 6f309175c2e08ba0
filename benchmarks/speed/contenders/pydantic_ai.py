"""Pydantic AI with its `TemporalDurability` capability."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic_ai import Agent, ModelMessage
from pydantic_ai.durable_exec.temporal import PydanticAIPlugin, PydanticAIWorkflow, TemporalDurability
from pydantic_ai.models.openai import OpenAIChatModel
from temporalio import workflow
from temporalio.client import Client

from benchmarks.speed.contenders import Entrant, shop
from benchmarks.speed.contenders.on_temporal import conversations
from benchmarks.speed.work import INSTRUCTIONS

agent = Agent(
    OpenAIChatModel("stub"),
    name="shop",
    instructions=INSTRUCTIONS,
    tools=[shop.get_order, shop.refund_order],
    capabilities=[TemporalDurability()],
)


@workflow.defn
class Conversation(PydanticAIWorkflow):
    __pydantic_ai_agents__ = [agent]

    def __init__(self) -> None:
        self._messages: list[ModelMessage] = []

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: False)

    @workflow.update
    async def turn(self, text: str) -> str:
        result = await agent.run(text, message_history=self._messages)
        self._messages = result.all_messages()
        return result.output


@asynccontextmanager
async def running(address: str, folder: Path) -> AsyncIterator[Entrant]:
    client = await Client.connect(address, plugins=[PydanticAIPlugin()])
    async with conversations(client, Conversation) as entrant:
        yield entrant
