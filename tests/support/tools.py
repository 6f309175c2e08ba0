import asyncio
import json
from dataclasses import dataclass
from urllib.parse import parse_qsl

import h11
import pytest
from jsonschema import Draft202012Validator
from pydantic import TypeAdapter

from playcall.playbooks.definitions.tool import Tool
from playcall.tools import registry
from playcall.tools.protocol import CallContext


@dataclass
class Received:
    method: str
    target: str
    headers: dict
    body: bytes
    connection: int

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return parse_qsl(self.body.decode(), keep_blank_values=True)


class Server:
    """Records requests as they are on the wire, and gives the queued answers, then `200 {}`."""

    def __init__(self):
        self.requests = []
        self.answers = []
        self.connections = 0

    def answer(self, status=200, body=None, **headers):
        content = body if isinstance(body, bytes) else json.dumps({} if body is None else body).encode()
        headers = {"content_type": "application/json", "content_length": len(content)} | headers
        lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
        self.answers.append(f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + content)

    def then(self, *steps):
        """Queues `drop` (close the connection) or `hang` (never answer)."""
        self.answers += steps

    @property
    def last(self):
        return self.requests[-1]

    async def serve(self, reader, writer):
        self.connections += 1
        number = self.connections
        try:
            while request := await self._read(reader, number):
                self.requests.append(request)
                if not self.answers:
                    self.answer()
                answer = self.answers.pop(0)
                if answer == "hang":
                    await reader.read()
                if isinstance(answer, str):
                    break
                writer.write(answer)
                await writer.drain()
        except ConnectionError:
            pass
        finally:
            writer.close()

    async def _read(self, reader, number):
        parser, body = h11.Connection(h11.SERVER), b""
        while True:
            match event := parser.next_event():
                case h11.Request():
                    head = event
                case h11.Data():
                    body += event.data
                case h11.EndOfMessage():
                    headers = {name.decode(): value.decode() for name, value in head.headers}
                    return Received(head.method.decode(), head.target.decode(), headers, body, number)
                case h11.ConnectionClosed():
                    return None
                case _:
                    parser.receive_data(await reader.read(65536))


@pytest.fixture
async def make_server():
    listeners = []

    async def make():
        server = Server()
        listeners.append(listener := await asyncio.start_server(server.serve, "127.0.0.1", 0))
        server.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        server.stop = listener.close
        return server

    yield make
    for listener in listeners:
        listener.close()


@pytest.fixture
async def server(make_server):
    return await make_server()


class Loaded:
    """A tool, taken from a folder to its runner as a release would take it."""

    def __init__(self, folder, settings, environ):
        self.definition = TypeAdapter(Tool).validate_python(settings)
        self.files = {
            path: (folder / path).read_bytes() for path in registry.files_of("shop", self.definition, folder)
        }
        self.description = registry.describe_tool("shop", self.definition, self.files)
        self.actions = {action.name: action for action in self.description.actions}
        self.warnings = [str(warning) for warning in self.description.warnings]
        self.resources = registry.Resources(environ=environ or {}, embedder=None, cache=folder)
        self.runner = None

    @property
    def action(self):
        return self.description.actions[0]

    async def call(self, arguments=None, name=None, *, secrets=None, **context):
        action, arguments = self.actions[name] if name else self.action, arguments or {}
        Draft202012Validator.check_schema(action.parameters)
        Draft202012Validator(action.parameters).validate(arguments)
        self.runner = self.runner or registry.open_runner("shop", self.definition, self.files, self.resources)

        async def secret(name):
            return (secrets or {}).get(name)

        return await self.runner.call(
            action, arguments, CallContext(conversation="c-1", key="k-1", secret=secret, **context)
        )


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "agent/tools").mkdir(parents=True)
    return tmp_path / "agent"


@pytest.fixture
async def load(folder):
    loaded = []

    def load(settings, files=None, environ=None):
        for path, content in (files or {}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content) if isinstance(content, dict) else content
            (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())
        loaded.append(Loaded(folder, settings, environ))
        return loaded[-1]

    yield load
    for tool in loaded:
        if tool.runner:
            await tool.runner.aclose()


@pytest.fixture
def api(load, server):
    """An OpenAPI tool with one operation, `act`, and any in `paths`."""

    def api(
        route="GET /orders",
        *,
        parameters=(),
        body=None,
        media="application/json",
        encoding=None,
        result=None,
        schemas=None,
        paths=None,
        root=None,
        environ=None,
        **settings,
    ):
        method, path = route.split()
        response = {"content": {"application/json": {"schema": result}}} if result else {}
        operation = {"operationId": "act", "parameters": list(parameters), "responses": {"200": response}}
        if body is not None:
            operation["requestBody"] = {
                "required": True,
                "content": {media: {"schema": body, "encoding": encoding}},
            }
        document = {
            "openapi": "3.0.3",
            "paths": {path: {method.lower(): operation}} | (paths or {}),
            "components": {"schemas": schemas},
        }
        settings = {"openapi": "api.json", "base_url": server.url} | settings
        return load(settings, {"tools/api.json": document | (root or {})}, environ)

    return api
