"""A loopback server that answers with exact bytes, for faults that a well-behaved server cannot make."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import httpx

HANG = object()
"""In place of a piece: send nothing more until the client hangs up."""
DROP = object()
"""In place of a piece: close the connection in the middle of the body."""


@dataclass
class Reply:
    pieces: list
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    headers: httpx.Headers
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def event(value):
    return f"data: {json.dumps(value, ensure_ascii=False)}\n\n".encode()


def json_reply(value, status=200, headers=None):
    return Reply(
        [json.dumps(value).encode()], status, {"content-type": "application/json", **(headers or {})}
    )


class Wire:
    def __init__(self, respond):
        self.respond = respond
        self.url = ""
        self.requests = []
        self.connections = 0
        self.hung_up = asyncio.Event()

    async def handle(self, reader, writer):
        self.connections += 1
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while await self._exchange(reader, writer):
                pass
        writer.close()
        self.hung_up.set()

    async def _exchange(self, reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = httpx.Headers([tuple(line.split(": ", 1)) for line in lines])
        request = Request(
            *first.split()[:2], headers, await reader.readexactly(int(headers.get("content-length", 0)))
        )
        self.requests.append(request)
        reply = self.respond(request)
        if asyncio.iscoroutine(reply):
            reply = await reply
        head = "".join(f"{name}: {value}\r\n" for name, value in reply.headers.items())
        if request.method == "HEAD":
            writer.write(f"HTTP/1.1 {reply.status} X\r\n{head}\r\n".encode())
            return True
        writer.write(f"HTTP/1.1 {reply.status} X\r\ntransfer-encoding: chunked\r\n{head}\r\n".encode())
        for piece in reply.pieces:
            if piece is HANG:
                await reader.read()
            if piece is HANG or piece is DROP:
                return False
            writer.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            await writer.drain()
        writer.write(b"0\r\n\r\n")
        return True


@asynccontextmanager
async def serving(respond):
    """`respond` takes a `Request` and gives a `Reply`."""
    wire = Wire(respond)
    server = await asyncio.start_server(wire.handle, "127.0.0.1", 0, backlog=1024)
    wire.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield wire
    finally:
        server.close()
