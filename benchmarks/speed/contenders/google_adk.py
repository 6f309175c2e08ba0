"""Google's Agent Development Kit with Temporal's plugin."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from google import genai
from google.adk import Agent
from google.adk.models import Gemini, LLMRegistry
from google.adk.runners import InMemoryRunner
from google.genai import types
from temporalio import workflow
from temporalio.client import Client
from temporalio.google_adk import GoogleAdkPlugin, TemporalModel
from temporalio.google_adk.workflow import activity_as_tool

from benchmarks.speed.contenders import Entrant
from benchmarks.speed.contenders.on_temporal import TIMEOUT, conversations, get_order, refund_order
from benchmarks.speed.work import INSTRUCTIONS

MODEL = "stub"


@cache
def stub_client() -> genai.Client:
    return genai.Client(vertexai=False, api_key="stub", http_options={"base_url": os.environ["STUB_URL"]})


class StubGemini(Gemini):
    """The plugin builds a model for each call. This one shares a client, and so its connections."""

    @classmethod
    def supported_models(cls) -> list[str]:
        return [MODEL]

    @property
    def api_client(self) -> genai.Client:
        return stub_client()


@workflow.defn
class Conversation:
    def __init__(self) -> None:
        tools = [activity_as_tool(tool, start_to_close_timeout=TIMEOUT) for tool in (get_order, refund_order)]
        agent = Agent(name="shop", model=TemporalModel(MODEL), instruction=INSTRUCTIONS, tools=tools)
        self._runner, self._session = InMemoryRunner(agent=agent, app_name="shop"), None

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: False)

    @workflow.update
    async def turn(self, text: str) -> str:
        if self._session is None:
            self._session = await self._runner.session_service.create_session(
                app_name="shop", user_id="customer"
            )
        said = types.Content(role="user", parts=[types.Part(text=text)])
        events = self._runner.run_async(user_id="customer", session_id=self._session.id, new_message=said)
        return "".join([event.content.parts[0].text async for event in events if event.is_final_response()])


@asynccontextmanager
async def running(address: str, folder: Path) -> AsyncIterator[Entrant]:
    LLMRegistry.register(StubGemini)
    client = await Client.connect(address, plugins=[GoogleAdkPlugin()])
    async with stub_client().aio, conversations(client, Conversation, [get_order, refund_order]) as entrant:
        yield entrant
