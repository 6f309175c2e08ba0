"""The embedded stack: Temporal, the store, a worker, the gateway and the HTTP API, for one process."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from playcall.api.app import create_app
from playcall.cli import data_folder
from playcall.cli.options import StackOptions
from playcall.cli.screen import note
from playcall.cli.serving import LOOPBACK, address_of, listen, serving
from playcall.cli.temporal import temporal_server
from playcall.console.app import add_console
from playcall.core.errors import Unavailable
from playcall.core.logs import configure_logging
from playcall.core.model_messages import UserMessage
from playcall.dialogflow.rest import google_routes
from playcall.gateway.client import Playcall
from playcall.gateway.dispatch import Tuning
from playcall.models.attempt import SELF_HOSTED
from playcall.models.choice import choose_model, open_model
from playcall.models.protocol import Model, ModelError
from playcall.playbooks.prompt import render
from playcall.playbooks.release import Release
from playcall.store.store import Store
from playcall.temporal.connection import connect_temporal
from playcall.worker.worker import running_worker

GRACE_SECONDS = 5
READY_SECONDS = 10
# A model on this machine may take minutes over a turn, and keeps the CPUs too busy for a short task timeout.
LOCAL_TUNING = Tuning(task_timeout=10, turn_timeout=1800)


@dataclass(frozen=True)
class Stack:
    playcall: Playcall
    store: Store
    url: str
    temporal: str
    """HOST:PORT."""
    task_queue: str
    grpc: str | None


@asynccontextmanager
async def running_stack(
    release: Release,
    options: StackOptions,
    *,
    folder: Path,
    log_to_file: bool,
    environ: Mapping[str, str] = os.environ,
) -> AsyncIterator[Stack]:
    """Yields once turns can be served. Whatever can be refused at once is, before anything slow starts."""
    choice, data = choose_model(options.model, environ), options.data
    async with AsyncExitStack() as parts:
        listener = parts.enter_context(listen(options.port))
        if options.grpc_port:
            listen(options.grpc_port, option="--grpc-port").close()
        parts.enter_context(data_folder.claimed(data))
        configure_logging(data / data_folder.LOG if log_to_file else None)
        local = choice.provider.prefix == "local"
        if local:  # It may take minutes to download.
            note(choice.banner(choice.spec), style="")

        opening = asyncio.create_task(open_model(choice, environ, lambda text: note(text, "yellow")))
        parts.push_async_callback(_close_model, opening)
        address = options.temporal or await parts.enter_async_context(
            temporal_server(data / data_folder.TEMPORAL)
        )
        temporal = await connect_temporal(address)
        store = await parts.enter_async_context(Store.open(data / data_folder.STORE, migrate=True))
        model = await opening
        if local:
            parts.callback(asyncio.create_task(_read_ahead(model, release)).cancel)
        else:
            note(choice.banner(model.name), style="")
        named = [own.name.partition(":")[0] for own in release.own_models().values()]
        self_hosted = model.timeouts is SELF_HOSTED or "local" in named or "ollama" in named
        tuning = LOCAL_TUNING if self_hosted else Tuning()
        if options.temporal:
            tuning = replace(tuning, task_queue=data_folder.own_task_queue(data))

        # The gateway closes after the worker, so that it stores the events of turns that end in the grace period.
        playcall = await parts.enter_async_context(Playcall.over(temporal, store, tuning))
        await playcall.operations.deploy(release)
        worker = running_worker(
            temporal,
            store,
            model,
            model_chosen=choice.chosen,
            task_queue=tuning.task_queue,
            environ=environ,
            grace=GRACE_SECONDS,
        )
        await parts.enter_async_context(worker)
        app, grpc = add_console(create_app(playcall), playcall, folder=folder), None
        app.router.routes += google_routes(playcall, None)
        await parts.enter_async_context(serving(app, listener))
        if options.grpc_port is not None:
            from playcall.dialogflow.grpc_server import serving_grpc

            grpc = await parts.enter_async_context(serving_grpc(playcall, None, LOOPBACK, options.grpc_port))
        await _until_ready(playcall)
        data_folder.publish_temporal(data, address, tuning.task_queue)
        yield Stack(playcall, store, f"http://{address_of(listener)}", address, tuning.task_queue, grpc)


async def _close_model(opening: asyncio.Task[Model]) -> None:
    opening.cancel()
    (model,) = await asyncio.gather(opening, return_exceptions=True)
    if not isinstance(model, BaseException):
        await model.aclose()


async def _read_ahead(model: Model, release: Release) -> None:
    """Have a local model read the start of the first prompt into its cache while the customer is still typing."""
    if playbook := release.playbooks.get(release.agent.start):
        always = [at for at, example in enumerate(playbook.examples) if example.selection == "always"]
        prompt = render(release, release.agent.start, always, [UserMessage(text="Hello")])
        with suppress(ModelError):
            await model.complete(msgspec.structs.replace(prompt, max_output_tokens=1), lambda text: None)


async def _until_ready(playcall: Playcall) -> None:
    """The worker's first poll takes a moment to arrive."""
    with suppress(TimeoutError):
        async with asyncio.timeout(READY_SECONDS):
            while True:
                with suppress(Unavailable):
                    await playcall.check_ready()
                    return
                await asyncio.sleep(0.02)
    await playcall.check_ready()
