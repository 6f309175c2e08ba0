"""Serve a web application on loopback, beside other work in the same event loop."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

from playcall.playbooks.errors import SetupError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

LOOPBACK = "127.0.0.1"
# Event streams never end by themselves, so shutting down cannot wait for every request.
GRACE_SECONDS = 1


def listen(port: int = 0) -> socket.socket:
    """Take the port, or any free one for 0. Connections queue until the socket is served."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = "is taken by another program" if error.errno == errno.EADDRINUSE else "cannot be opened"
        raise SetupError(f"Port {port} {cause}. Choose another with --port.") from error


def address_of(listener: socket.socket) -> str:
    return f"{LOOPBACK}:{listener.getsockname()[1]}"


@asynccontextmanager
async def serving(app: "ASGIApp", listener: socket.socket) -> AsyncIterator[None]:
    import uvicorn

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            """Signals are the command's business, since it has more than this server to stop."""
            yield

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        ws="websockets-sansio",
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
