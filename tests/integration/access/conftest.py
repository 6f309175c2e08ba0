import pytest

from playcall.gateway.auth.authentication import Authenticator
from tests.support.identity_provider import IdentityProvider


@pytest.fixture
async def http(engine):
    """The API with authentication, and an agent to talk to."""
    parameters = {"customer_id": {"trusted": True}, "page": "string"}
    await engine.deploy({"agent.yaml": {"parameters": parameters}})
    return await engine.http(authenticate=Authenticator(engine.store))


@pytest.fixture
async def provider():
    async with IdentityProvider.running() as provider:
        yield provider
