"""The whole engine in the test's process: real Temporal, SQLite and sockets, with a scripted model and shop."""

import asyncio
import os
import sys
import uuid
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import httpx
from google.protobuf.message import Message
from starlette.applications import Starlette
from temporalio.api.common.v1 import Payload

from playcall.api.app import create_app
from playcall.authoring.folder import build_release
from playcall.cli.serving import address_of, listen, serving
from playcall.core.network import ssl_context
from playcall.gateway.client import Playcall
from playcall.gateway.dispatch import Tuning
from playcall.models.choice import choose_model, open_model
from playcall.store.journal import journal
from playcall.store.store import Store
from playcall.temporal.converter import json_of
from playcall.worker.worker import running_worker
from tests.support.agents import write_agent
from tests.support.mock_server import serving_mock
from tests.support.model import ScriptedModel
from tests.support.shop import AGENT, MockShop


async def eventually(check, timeout=30):
    """Poll a function, sync or async, until it gives something true."""
    async with asyncio.timeout(timeout):
        while True:
            result = check()
            if result := (await result if asyncio.iscoroutine(result) else result):
                return result
            await asyncio.sleep(0.02)


class Engine:
    """`id` is a conversation id of this test's own. The worker starts with the first `deploy`."""

    def __init__(self, stack, temporal, store, playcall, folder, tuning, database):
        self._stack, self._worker = stack, None
        self.temporal, self.store, self.playcall, self.tuning = temporal, store, playcall, tuning
        self.folder, self.database = folder, database
        self.id = uuid.uuid4().hex[:12]
        self.model, self.shop = ScriptedModel(), MockShop()
        self.environ = {"PLAYCALL_EMBEDDINGS": "none"}

    async def serve(self, app):
        """Serve an application on loopback until the test ends, and give its URL."""
        listener = listen()
        await self._stack.enter_async_context(serving(app, listener))
        return f"http://{address_of(listener)}"

    async def deploy(self, changes=None, base=AGENT, *, worker=True):
        self.release = build_release(write_agent(self.folder / "agent", changes, base))
        await self.playcall.operations.deploy(self.release)
        if worker and self._worker is None:
            await self.start_worker()
        return self.release

    async def start_worker(self, spec="openai:scripted", **options):
        self._worker = AsyncExitStack()
        model = await open_model(choose_model(spec, self.environ), self.environ)
        self._worker.push_async_callback(model.aclose)
        options = {"task_queue": self.tuning.task_queue, "environ": self.environ, "grace": 0} | options
        await self._worker.enter_async_context(running_worker(self.temporal, self.store, model, **options))

    async def stop_worker(self):
        worker, self._worker = self._worker, None
        if worker:
            await worker.aclose()

    async def spawn_worker(self):
        """Start a worker process and give it, ready. Use with `deploy(worker=False)`; `kill()` it at will."""
        arguments = (
            self.temporal.service_client.config.target_host,
            str(self.database),
            self.tuning.task_queue,
        )
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tests.support.worker", *arguments),
            cwd=Path(__file__).parents[2],
            env=os.environ | self.environ,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        self._stack.push_async_callback(process.wait)
        self._stack.callback(process.stdin.close)
        assert await process.stdout.readline() == b"ready\n"
        return process

    async def http(self, **options):
        """A client of the HTTP API. The options are those of `create_app`."""
        url = await self.serve(create_app(self.playcall, **options))
        return await self._stack.enter_async_context(
            httpx.AsyncClient(base_url=url, timeout=60, verify=ssl_context())
        )

    async def send(self, text="", **options):
        return await self.playcall.send(self.id, text, **options)

    async def entries(self, *kinds, conversation=None):
        await self.playcall.conversation(conversation or self.id)
        return await self.store.read(journal.entries, conversation or self.id, kinds=kinds)

    async def events(self, *kinds, conversation=None):
        """The bodies of the journal's entries of these kinds, as JSON."""
        return [entry.read(object) for entry in await self.entries(*kinds, conversation=conversation)]

    async def runs(self, workflow=None):
        """The history of each run of a workflow (by default the root) and of its children, oldest first."""
        handle, found = self.temporal.get_workflow_handle(workflow or f"playcall/{self.id}"), []
        while True:
            history = await handle.fetch_history()
            children = (event.child_workflow_execution_started_event_attributes for event in history.events)
            below = [
                await self.runs(id) for child in children if (id := child.workflow_execution.workflow_id)
            ]
            found = [history, *(run for runs in below for run in runs), *found]
            if not (
                run := history.events[
                    0
                ].workflow_execution_started_event_attributes.continued_execution_run_id
            ):
                return found
            handle = self.temporal.get_workflow_handle(handle.id, run_id=run)

    async def histories(self):
        """The bytes that Temporal keeps of each run."""
        return [b"".join(event.SerializeToString() for event in run.events) for run in await self.runs()]

    async def payloads(self):
        """The JSON of every payload in those histories."""
        return [
            json_of(payload)
            for run in await self.runs()
            for event in run.events
            for payload in _payloads(event)
        ]

    async def texts(self):
        return [(line.by, line.text) for line in await self.playcall.messages(self.id)]

    async def until_said(self, text):
        """Wait until the bot's message is stored. That its model has been asked does not show this."""

        async def is_said():
            return ("bot", text) in await self.texts()

        await eventually(is_said)


def _payloads(message):
    if isinstance(message, Payload):
        yield message
    elif isinstance(message, Message):
        for _, value in message.ListFields():
            yield from _payloads(value)
    elif hasattr(message, "values"):
        for value in message.values():
            yield from _payloads(value)
    elif hasattr(message, "append"):
        for value in message:
            yield from _payloads(value)


def said(reply):
    return [message.text for message in reply.messages]


@asynccontextmanager
async def running_engine(temporal, folder, *, database=None, **tuning):
    tuning = Tuning(**{"task_queue": uuid.uuid4().hex} | tuning)
    database = database or folder / "playcall.db"
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(Store.open(database, migrate=True))
        playcall = await stack.enter_async_context(Playcall.over(temporal, store, tuning))
        engine = Engine(stack, temporal, store, playcall, folder, tuning, database)
        mocks = Starlette(routes=[*engine.model.app.routes, *engine.shop.app.routes])
        url = await stack.enter_async_context(serving_mock(mocks))
        engine.environ |= {"OPENAI_BASE_URL": f"{url}/v1", "SHOP_URL": url}
        try:
            yield engine
        finally:
            await engine.stop_worker()
