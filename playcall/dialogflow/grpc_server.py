"""Google's gRPC services."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from playcall.core.errors import BadInput, SetupError, Unavailable
from playcall.dialogflow.callers import Callers
from playcall.dialogflow.methods import METHODS, Method
from playcall.dialogflow.status import status_of
from playcall.dialogflow.wire import Message, fill, message_class
from playcall.gateway.auth.authentication import Authenticator
from playcall.gateway.client import Playcall

MAX_MESSAGE_BYTES = 1_000_000
_STATUS_SECONDS = 5
"""Time for the statuses of calls that were cut off to reach their clients."""
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Otherwise a second server on the same port would silently get half of the calls.
    ("grpc.so_reuseport", 0),
)
_HANDLERS = {
    "": grpc.unary_unary_rpc_method_handler,
    "responses": grpc.unary_stream_rpc_method_handler,
    "both": grpc.stream_stream_rpc_method_handler,
}


@asynccontextmanager
async def serving_grpc(
    playcall: Playcall,
    authenticate: Authenticator | None,
    host: str,
    port: int,
    tls: tuple[Path, Path] | None = None,
    grace: float = 1,
) -> AsyncIterator[str]:
    """Gives HOST:PORT. `tls` is a certificate chain and its key, both PEM."""
    calls = _CallHandler(Callers(playcall, authenticate))
    credentials = _credentials(*tls) if tls else None
    server = grpc.aio.server(handlers=[calls], options=_OPTIONS)
    host = f"[{host}]" if ":" in host else host
    address = f"{host}:{port}"
    try:
        port = (
            server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        )
    except RuntimeError as error:
        raise SetupError(f"gRPC cannot listen on {address}. Choose another port with --grpc-port.") from error
    await server.start()
    try:
        yield f"{host}:{port}"
    finally:
        calls.cut_off_after(grace)
        await server.stop(grace + _STATUS_SECONDS)


def _credentials(certificate: Path, key: Path) -> Any:
    try:
        pair = key.read_bytes(), certificate.read_bytes()
        # gRPC would only say that it cannot listen.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        return grpc.ssl_server_credentials([pair])
    except OSError as error:
        raise SetupError(
            f"{certificate} and {key} must be a PEM certificate and its key, with no password: {error}"
        ) from error


class _CallHandler(grpc.GenericRpcHandler):  # type: ignore[misc]
    """Ends calls itself at shutdown. Left to gRPC, they would end as UNAVAILABLE and be sent again."""

    def __init__(self, callers: Callers) -> None:
        self._callers = callers
        self._running: dict[asyncio.Timeout, Method] = {}
        self._end: float | None = None
        self._handlers = {
            method.path(version): _HANDLERS[method.streams](self._handler_for(method, version))
            for method in METHODS
            for version in method.versions
        }

    def service(self, handler_call_details: Any) -> Any:
        return self._handlers.get(handler_call_details.method)

    def cut_off_after(self, grace: float) -> None:
        self._end = asyncio.get_running_loop().time() + grace
        for cutoff, method in self._running.items():
            cutoff.reschedule(0 if method.streams == "both" else self._end)

    def _handler_for(self, method: Method, version: str) -> Any:
        async def serve(incoming: Any, context: Any) -> bytes | None:
            try:
                async with self._until_shutdown(method):
                    return await self._call(method, version, incoming, context)
            except Exception as error:
                if context.done() or context.cancelled():  # Writing to a client that has left.
                    return None
                status = status_of(error)
            await context.abort(grpc.StatusCode[status.code.name], status.message)
            return None

        return serve

    @asynccontextmanager
    async def _until_shutdown(self, method: Method) -> AsyncIterator[None]:
        cutoff = asyncio.timeout_at(self._end)
        try:
            async with cutoff:
                self._running[cutoff] = method
                yield
        except TimeoutError:
            if not cutoff.expired():
                raise
            raise Unavailable("This gateway is stopping. What it has accepted goes on.") from None
        finally:
            del self._running[cutoff]

    async def _call(self, method: Method, version: str, incoming: Any, context: Any) -> bytes | None:
        authorization = dict(context.invocation_metadata()).get("authorization", "")
        endless = method.streams == "both"
        async with self._callers.admit(authorization, endless=endless) as caller:
            decode = partial(_decode, await message_class(version, method.request))
            response = await message_class(version, method.response)
            request = (decode(item) async for item in incoming) if endless else decode(incoming)
            result = method.run(caller, request)
            if not method.streams:
                return bytes(fill(response(), await result).SerializeToString())
            async with aclosing(result):
                async for fields in result:
                    await context.write(fill(response(), fields).SerializeToString())
        return None


def _decode(kind: Any, content: bytes) -> Message:
    try:
        return kind.FromString(content)
    except DecodeError as error:
        raise BadInput(f"The request is not a valid {kind.DESCRIPTOR.name}.") from error
