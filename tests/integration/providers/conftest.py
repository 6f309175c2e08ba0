from contextlib import AsyncExitStack, aclosing

import pytest

from playcall.models.choice import choose_model, open_model
from tests.support.providers import provider_server


class Providers:
    """Starts servers and opens models as a user's variables would. All are closed when the test ends."""

    def __init__(self, stack, monkeypatch):
        self._stack, self._monkeypatch = stack, monkeypatch
        self.warnings = []

    async def server(self, name):
        server = await self._stack.enter_async_context(provider_server(name))
        for variable, value in server.environ.items():  # Google's and Amazon's SDKs read some for themselves.
            self._monkeypatch.setenv(variable, value)
        return server

    async def open(self, server, spec, **variables):
        environ = server.environ | variables
        model = await open_model(choose_model(spec, environ), environ, self.warnings.append)
        return await self._stack.enter_async_context(aclosing(model))

    async def start(self, name, model=None):
        server = await self.server(name)
        spec = f"{server.spec.partition(':')[0]}:{model}" if model else server.spec
        return server, await self.open(server, spec)


@pytest.fixture
async def providers(monkeypatch):
    async with AsyncExitStack() as stack:
        yield Providers(stack, monkeypatch)
