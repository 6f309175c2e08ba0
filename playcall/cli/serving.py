"""Serve a web application beside other work in the same event loop."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

from playcall.core.errors import SetupError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

LOOPBACK = "127.0.0.1"
# Event streams never end by themselves, so shutting down cannot wait for every request.
GRACE_SECONDS = 1


def listen(port: int = 0, host: str = LOOPBACK, option: str = "--port") -> socket.socket:
    """Take the port, or any free one for 0. Connections queue until the socket is served."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise SetupError(
                f"{host} is not an address of this machine. Choose another with --host."
            ) from error
        cause = "is taken by another program" if error.errno == errno.EADDRINUSE else "needs privileges"
        raise SetupError(f"Port {port} {cause}. Choose another with {option}.") from error
    # Accepted connections inherit it. Without it, asyncio's own loop adds 40 ms to every response.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@asynccontextmanager
async def serving(app: "ASGIApp", listener: socket.socket, grace: int = GRACE_SECONDS) -> AsyncIterator[None]:
    import uvicorn

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            """The command handles signals, since it has more than this server to stop."""
            yield

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        ws="websockets-sansio",
        timeout_graceful_shutdown=grace,
    )
    server = Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
