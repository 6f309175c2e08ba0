"""`playcall worker`."""

import os
from typing import Annotated

from playcall.cli import settings
from playcall.cli.settings import TemporalSettings, open_store, setting
from playcall.playbooks.errors import SetupError


def worker(
    model: Annotated[
        str, setting("model", "MODEL", "Required: gemini:NAME, openai:NAME or local[:GGUF].")
    ] = "",
    grace: settings.Grace = 30,
    data: settings.Data = None,
    database: settings.Database = None,
    temporal: settings.Temporal = None,
    namespace: settings.Namespace = "default",
    task_queue: settings.TaskQueue = settings.DEFAULT_TASK_QUEUE,
    tls: settings.Tls = False,
    authority: settings.Authority = None,
    certificate: settings.Certificate = None,
    private_key: settings.PrivateKey = None,
    api_key: settings.ApiKey = None,
) -> None:
    """Run conversations: call the model and the tools. Start as many as you need."""
    if not model.strip():
        raise SetupError(
            "Name the model with --model or PLAYCALL_MODEL: gemini:NAME, openai:NAME or local[:GGUF]. "
            "A worker never picks one itself."
        )

    import asyncio
    from contextlib import aclosing

    from playcall.activities.models.choice import choose_model, open_model
    from playcall.cli.running import run
    from playcall.logs import configure_logging, log
    from playcall.worker.worker import running_worker

    choice = choose_model(model, os.environ)
    server = TemporalSettings(temporal, namespace, tls, authority, certificate, private_key, api_key)

    async def work() -> None:
        client = await server.connect()
        async with (
            open_store(data, database, create=True) as store,
            aclosing(await open_model(choice, os.environ)) as opened,
            running_worker(client, store, opened, task_queue=task_queue, grace=grace),
        ):
            log.info("worker started", model=choice.spec, task_queue=task_queue)
            try:
                await asyncio.Event().wait()
            finally:
                log.info("worker stopping", grace=grace)

    configure_logging()
    run(work())
