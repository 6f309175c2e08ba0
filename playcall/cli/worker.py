"""`playcall worker`."""

import os
from typing import Annotated

from playcall.cli import settings
from playcall.cli.settings import TemporalSettings, open_store, setting
from playcall.core.errors import SetupError, Unavailable

_NAME_ONE = (
    "Name the model with --model or PLAYCALL_MODEL, as PROVIDER:NAME or local[:GGUF]. "
    "A worker never picks one itself."
)


@settings.with_temporal
def worker(
    model: Annotated[str, setting("model", "MODEL", "Required: PROVIDER:NAME, or local[:GGUF].")] = "",
    fallback: Annotated[str, setting("fallback-model", "MODEL", "Answers while --model cannot.")] = "",
    cap: Annotated[
        int, setting("max-model-calls", "N", "Calls under way with each model at once.", min=1)
    ] = 1000,
    grace: settings.Grace = 30,
    rollback_window: Annotated[
        int,
        setting(
            "rollback-window",
            "SECONDS",
            "How long a conversation that a bug stops waits for a fixed worker.",
            min=0,
        ),
    ] = 600,
    monitor_port: settings.MonitorPort = None,
    monitor_host: settings.MonitorHost = "127.0.0.1",
    data: settings.Data = None,
    database: settings.Database = None,
    task_queue: settings.TaskQueue = settings.DEFAULT_TASK_QUEUE,
    *,
    server: TemporalSettings,
) -> None:
    """Run conversations: call the model and the tools. Start as many as you need."""
    if not model.strip():
        raise SetupError(_NAME_ONE)

    import asyncio
    from contextlib import AsyncExitStack
    from functools import partial

    from playcall.cli.monitor import monitoring
    from playcall.cli.running import run
    from playcall.core.logs import configure_logging, log
    from playcall.core.traces import tracing
    from playcall.models.capped import ConcurrencyLimited
    from playcall.models.choice import choose_model, open_model
    from playcall.models.fallback import WithFallback
    from playcall.temporal.readiness import check_services
    from playcall.worker.worker import running_worker

    choices = [choose_model(spec, os.environ) for spec in (model, fallback) if spec.strip()]
    if not all(choice.chosen for choice in choices):
        raise SetupError(_NAME_ONE)

    async def work() -> None:
        capped, phase = partial(ConcurrencyLimited, cap=cap), "starting"

        async def check_ready() -> None:
            if phase:
                raise Unavailable(f"This worker is {phase}.")
            await check_services(client, store, task_queue)

        async with AsyncExitStack() as parts:
            opened = []
            for choice in choices:
                opened.append(capped(await open_model(choice, os.environ)))
                parts.push_async_callback(opened[-1].aclose)
            client = await server.connect()
            store = await parts.enter_async_context(open_store(data, database))
            await parts.enter_async_context(monitoring(monitor_host, monitor_port, store, check_ready))
            main = WithFallback(opened[0], opened[1]) if fallback.strip() else opened[0]
            await parts.enter_async_context(
                running_worker(
                    client,
                    store,
                    main,
                    task_queue=task_queue,
                    grace=grace,
                    rollback_window=rollback_window,
                    tracer=tracer,
                    wrap=capped,
                )
            )
            phase = ""
            log.info("worker started", model=choices[0].spec, task_queue=task_queue)
            try:
                await asyncio.Event().wait()
            finally:
                phase = "stopping"
                log.info("worker stopping", grace=grace)

    configure_logging()
    with tracing("playcall-worker") as tracer:
        run(work())
