import pytest

from tests.dialogflow.clients import google_apis


@pytest.fixture
async def google(engine):
    async with google_apis(engine.playcall) as google:
        yield google
