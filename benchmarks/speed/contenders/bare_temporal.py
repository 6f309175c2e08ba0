"""Bare Temporal with no framework, no streaming, no checks and no journal: what a turn must cost at least."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from temporalio import activity, workflow
from temporalio.client import Client

from benchmarks.speed.contenders import Entrant, shop
from benchmarks.speed.contenders.on_temporal import TIMEOUT, conversations, get_order, refund_order
from benchmarks.speed.work import INSTRUCTIONS, READ, WRITE

PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": description, "parameters": PARAMETERS}}
    for name, description in {"get_order": READ, "refund_order": WRITE}.items()
]


# Without type hints on its payloads, Temporal's converter does not walk the transcript.
@activity.defn
async def call_model(messages):
    body = {"model": "stub", "messages": messages, "tools": TOOLS}
    async with shop.session().post("/v1/chat/completions", json=body) as response:
        return (await response.json())["choices"][0]["message"]


@workflow.defn
class Conversation:
    @workflow.init
    def __init__(self, local: bool) -> None:
        self._execute = workflow.execute_local_activity if local else workflow.execute_activity
        self._messages = [{"role": "system", "content": INSTRUCTIONS}]

    @workflow.run
    async def run(self, local: bool) -> None:
        await workflow.wait_condition(lambda: False)

    @workflow.update
    async def turn(self, text: str) -> str:
        self._messages.append({"role": "user", "content": text})
        while True:
            said = await workflow.execute_local_activity(
                call_model, self._messages, start_to_close_timeout=TIMEOUT
            )
            self._messages.append(said)
            if not said.get("tool_calls"):
                return said["content"]
            for call in said["tool_calls"]:
                order = json.loads(call["function"]["arguments"])["order_id"]
                result = await self._execute(call["function"]["name"], order, start_to_close_timeout=TIMEOUT)
                self._messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}
                )


@asynccontextmanager
async def running(address: str, folder: Path, *, local: bool) -> AsyncIterator[Entrant]:
    client = await Client.connect(address)
    async with conversations(
        client, Conversation, [call_model, get_order, refund_order], [local], sandbox=False
    ) as entrant:
        yield entrant
