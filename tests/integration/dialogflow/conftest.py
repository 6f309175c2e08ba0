import pytest

from tests.support.google_clients import google_apis


@pytest.fixture
async def google(engine):
    async with google_apis(engine.playcall) as google:
        yield google
