"""Serves a mock on loopback. Unlike `playcall.cli.serving`, it stops at once, which saves each test 0.15 s."""

import asyncio
from contextlib import asynccontextmanager

import uvicorn

from playcall.cli.serving import address_of, listen


@asynccontextmanager
async def serving_mock(app):
    """Gives the URL. Requests that are still under way at the end are cut off."""
    config, listener = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off"), listen()
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield f"http://{address_of(listener)}"
    finally:
        server.servers[0].close()
        state = server.server_state
        while state.connections or state.tasks:
            for connection in list(state.connections):
                connection.transport.abort()
            for task in state.tasks:
                task.cancel()
            await asyncio.sleep(0.001)
