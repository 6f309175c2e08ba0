import pytest
from pydantic import TypeAdapter

from playcall.playbooks.definitions.tool import Tool
from playcall.tools.protocol import CallContext
from playcall.tools.registry import Resources, describe_tool, open_runner


class Opened:
    def __init__(self, settings, files, resources):
        definition = TypeAdapter(Tool).validate_python(settings)
        self.description = describe_tool("kb", definition, files)
        (self.action,) = self.description.actions
        self.runner = open_runner("kb", definition, files, resources)

    async def search(self, query, *, session=None, trusted=None, language="en", **arguments):
        session = session or {}
        context = CallContext(
            conversation="c",
            key="k",
            language=language,
            parameters=session,
            trusted=frozenset(session if trusted is None else trusted),
        )
        return await self.runner.call(self.action, {"query": query, **arguments}, context)

    async def uris(self, query, **arguments):
        return [snippet["uri"] for snippet in (await self.search(query, **arguments))["snippets"]]


@pytest.fixture
async def tool(tmp_path):
    opened = []

    def open_tool(settings, files=None, *, embedder=None, environ=None):
        resources = Resources(environ=environ or {}, embedder=embedder, cache=tmp_path / "cache")
        opened.append(Opened(settings, files or {}, resources))
        return opened[-1]

    yield open_tool
    for each in opened:
        await each.runner.aclose()


@pytest.fixture
def store(tool):
    def open_store(documents, *, embedder=None, **settings):
        files = {f"kb/{name}": d.encode() if isinstance(d, str) else d for name, d in documents.items()}
        return tool({"documents": "../kb", **settings}, files, embedder=embedder)

    return open_store
