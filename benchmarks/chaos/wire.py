"""A small HTTP server that can do what a proper one will not: fall silent, or cut the connection."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import h11

from playcall.cli.serving import address_of, listen


class Exchange(NamedTuple):
    path: str
    query: dict
    headers: dict
    body: bytes
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @property
    def worker(self):
        """Each worker has keys of its own, which end in its name."""
        return self.headers["authorization"].rpartition(".")[2]

    def answer(self, status, content, *, cut=False):
        """Text is sent as server-sent events, and anything else as JSON. `cut` breaks it off halfway."""
        kind = "text/event-stream" if isinstance(content, str) else "application/json"
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        head = f"HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\nContent-Length: {len(data)}\r\n"
        head += "Retry-After: 1\r\n" if status == 429 else ""
        self.writer.write(f"{head}\r\n".encode() + data[: len(data) // 2 if cut else None])
        if cut:
            self.writer.close()

    def drop(self):
        self.writer.transport.abort()

    async def ignore(self):
        """Say nothing until the caller gives up or dies."""
        await self.reader.read()
        self.drop()


async def _receive(reader, writer):
    parser, body = h11.Connection(h11.SERVER), b""
    while True:
        event = parser.next_event()
        if event is h11.NEED_DATA:
            parser.receive_data(await reader.read(1 << 16))
        elif isinstance(event, h11.Request):
            url = urlsplit(event.target.decode())
            headers = {name.decode(): value.decode() for name, value in event.headers}
        elif isinstance(event, h11.Data):
            body += event.data
        elif isinstance(event, h11.EndOfMessage):
            return Exchange(url.path, dict(parse_qsl(url.query)), headers, body, reader, writer)
        else:
            return None


@asynccontextmanager
async def serving(handle):
    """Gives the URL at which `handle` gets each `Exchange`."""
    connections = set()

    async def converse(reader, writer):
        connections.add(task := asyncio.current_task())
        try:
            with suppress(OSError, h11.RemoteProtocolError, asyncio.CancelledError):
                while not writer.is_closing() and (exchange := await _receive(reader, writer)):
                    await handle(exchange)
        finally:
            connections.discard(task)
            writer.close()

    listener = listen()
    async with await asyncio.start_server(converse, sock=listener):
        try:
            yield f"http://{address_of(listener)}"
        finally:
            for task in connections:
                task.cancel()
