"""Google's REST paths, as routes to add to our own HTTP application."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import aclosing
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from playcall.core.errors import BadInput
from playcall.dialogflow.callers import Callers
from playcall.dialogflow.methods import METHODS, Binding, Method
from playcall.dialogflow.names import pattern_of
from playcall.dialogflow.status import Status, Unsupported, status_of
from playcall.dialogflow.wire import PACKAGES, Json, Message, fill, message_class
from playcall.gateway.auth.authentication import Authenticator
from playcall.gateway.client import Playcall

_JSON = "application/json"
_VERBS = ("GET", "POST", "PATCH", "PUT", "DELETE")


def google_routes(playcall: Playcall, authenticate: Authenticator | None) -> list[Route]:
    callers = Callers(playcall, authenticate)

    async def serve(request: Request) -> Response:
        try:
            async with callers.admit(request.headers.get("authorization", "")) as caller:
                return await _answer(caller, request)
        except HTTPException:  # The server's limit on bodies.
            raise
        except ClientDisconnect:
            return Response(status_code=499)
        except Exception as error:
            status = status_of(error)
            return Response(_error(status), status.http, media_type=_JSON)

    return [
        Route(f"/{version}/{{path:path}}", serve, methods=_VERBS, include_in_schema=False)
        for version in PACKAGES
    ]


async def _answer(caller: Playcall, request: Request) -> Response:
    path = request.path_params["path"]
    version = request.scope["path"].removesuffix(f"/{path}").rpartition("/")[2]
    if (found := next(_matches(version, request.method, path), None)) is None:
        raise Unsupported(f"Playcall does not serve {request.method} /{version}/{path[:200]}.")
    method, binding, name = found
    message = (await message_class(version, method.request))()
    _parse(message, binding, name, dict(request.query_params), await request.body())
    response = await message_class(version, method.response)
    result = method.run(caller, message)
    if not method.streams:
        return Response(_encode(response, await _while_connected(request, result)), media_type=_JSON)
    # Waiting for the first response lets a refusal have its HTTP status.
    first = await _while_connected(request, anext(result))
    return StreamingResponse(_array(response, first, result), media_type=_JSON)


async def _while_connected(request: Request, work: Awaitable[Json]) -> Json:
    """As with gRPC, a call ends when its client leaves, so that no message is wrongly marked as delivered."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


def _matches(version: str, verb: str, path: str) -> Iterator[tuple[Method, Binding, str]]:
    for method in METHODS:
        binding = method.rest
        if binding and binding.verb == verb and version in method.versions and path.endswith(binding.suffix):
            name = path.removesuffix(binding.suffix)
            if re.fullmatch(pattern_of(binding.name), name):
                yield method, binding, name


def _parse(message: Message, binding: Binding, name: str, query: dict[str, str], body: bytes) -> None:
    """Unknown fields are ignored, since Google's documentation has some that its protos lack."""
    from google.protobuf import json_format

    try:
        if binding.body != "*":
            fill(message, query)
        if binding.body and body.strip():
            if not isinstance(fields := msgspec.json.decode(body.decode("utf-8-sig")), dict):
                raise BadInput("The body must be a JSON object.")
            fill(message if binding.body == "*" else getattr(message, binding.body), fields)
        parent, _, field = binding.field.rpartition(".")
        setattr(getattr(message, parent) if parent else message, field, name)
    except (json_format.Error, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise BadInput(f"The request cannot be read: {error}") from error


def _encode(kind: Any, fields: Json) -> bytes:
    from google.protobuf import json_format

    return msgspec.json.encode(json_format.MessageToDict(fill(kind(), fields)))


async def _array(kind: Any, first: Json, rest: Any) -> AsyncIterator[bytes]:
    yield b"[" + _encode(kind, first)
    try:
        async with aclosing(rest):
            async for fields in rest:
                yield b",\n" + _encode(kind, fields)
    except Exception as error:
        # Google's client would take an error object for an empty response, so the array is left unclosed.
        yield b",\n" + _error(status_of(error))
    else:
        yield b"]"


def _error(status: Status) -> bytes:
    body = {"code": status.http, "message": status.message, "status": status.code.name}
    return msgspec.json.encode({"error": body})
