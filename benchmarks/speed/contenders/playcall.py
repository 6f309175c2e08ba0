"""Playcall with its defaults and its journal on SQLite. As a module, a worker alone: ADDRESS FOLDER."""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import httpx
import uvloop
from temporalio.client import Client

from benchmarks.speed.contenders import DEEP, Entrant
from playcall.api.app import create_app
from playcall.authoring.folder import build_release
from playcall.cli.serving import address_of, listen, serving
from playcall.core.http import make_client
from playcall.core.logs import configure_logging
from playcall.gateway.client import Playcall
from playcall.gateway.dispatch import Tuning
from playcall.models.choice import choose_model, open_model
from playcall.store.search.indexing import catch_up, index_key
from playcall.store.store import Store
from playcall.temporal.connection import connect_temporal
from playcall.worker.worker import running_worker
from playcall.workflows.contract import root_id

AGENT = Path(__file__).parents[1] / "agent"


class Conversations:
    def __init__(
        self, playcall: Playcall, temporal: Client, store: Store, http: httpx.AsyncClient | None
    ) -> None:
        self._playcall, self._temporal, self._store, self._http = playcall, temporal, store, http
        self._indexing = asyncio.Lock()

    async def send(self, conversation: str, text: str) -> str:
        agent = "deep" if conversation.startswith(DEEP) else "shop"
        if self._http:
            turn = {"id": os.urandom(16).hex(), "text": text, "agent": agent}
            response = await self._http.post(f"/v1/conversations/{conversation}/turns", json=turn)
            body = response.raise_for_status().json()
            texts, playbooks = [message["text"] for message in body["messages"]], body["playbooks"]
        else:
            reply = await self._playcall.send(conversation, text, agent=agent)
            texts, playbooks = [message.text for message in reply.messages], reply.playbooks
        assert len(playbooks) == (3 if agent == "deep" else 1), (playbooks, texts)
        return "".join(texts)

    async def history(self, conversation: str) -> int:
        return await self._history(root_id(conversation), None)

    async def _history(self, workflow: str, run: str | None) -> int:
        """This run, those that it continues, and its open children."""
        handle = self._temporal.get_workflow_handle(workflow, run_id=run)
        described = (await handle.describe()).raw_description
        size = described.workflow_execution_info.history_size_bytes
        for child in described.pending_children:
            size += await self._history(child.workflow_id, None)
        first = await anext(handle.fetch_history_events(page_size=1))
        earlier = first.workflow_execution_started_event_attributes.continued_execution_run_id
        return size + (await self._history(workflow, earlier) if earlier else 0)

    async def end(self, conversation: str) -> None:
        """The search index would otherwise be brought up to date a little later, in another contender's time."""
        await self._playcall.operations.close(conversation)
        async with self._indexing:
            await catch_up(self._store, await index_key(self._store))


async def _connect(stack: AsyncExitStack, address: str, folder: Path) -> tuple[Client, Store]:
    configure_logging(folder / "playcall.log")
    return await connect_temporal(address), await stack.enter_async_context(
        Store.open(folder / "playcall.db", migrate=True)
    )


async def _work(stack: AsyncExitStack, temporal: Client, store: Store, folder: Path) -> None:
    model = await open_model(choose_model("openai:stub", os.environ), os.environ)
    stack.push_async_callback(model.aclose)
    await stack.enter_async_context(running_worker(temporal, store, model, task_queue=str(folder)))


@asynccontextmanager
async def running(
    address: str, folder: Path, *, http: bool = False, worker: bool = True
) -> AsyncIterator[Entrant]:
    async with AsyncExitStack() as stack:
        temporal, store = await _connect(stack, address, folder)
        playcall = await stack.enter_async_context(
            Playcall.over(temporal, store, Tuning(task_queue=str(folder)))
        )
        deep = shutil.copytree(AGENT, folder / "deep")
        (deep / "agent.yaml").write_text("name: deep\nstart: steering\n")
        for agent in (deep, AGENT):
            await playcall.operations.deploy(build_release(agent))
        if worker:
            await _work(stack, temporal, store, folder)
        client = None
        if http:
            listener = listen()
            await stack.enter_async_context(serving(create_app(playcall), listener))
            client = await stack.enter_async_context(make_client())
            client.base_url = f"http://{address_of(listener)}"
        yield Conversations(playcall, temporal, store, client)


async def main(address: str, folder: Path) -> None:
    async with AsyncExitStack() as stack:
        await _work(stack, *await _connect(stack, address, folder), folder)
        print("null", flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], Path(sys.argv[2])))
