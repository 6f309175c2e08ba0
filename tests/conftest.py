import pytest


@pytest.fixture(scope="session")
async def temporal_address():
    from playcall.cli.temporal import temporal_server

    async with temporal_server(None) as address:
        yield address


@pytest.fixture(scope="session")
async def temporal(temporal_address):
    from playcall.workflows.connection import connect_temporal

    return await connect_temporal(temporal_address)


@pytest.fixture
async def engine(temporal, tmp_path):
    from tests.support.engine import running_engine

    async with running_engine(temporal, tmp_path) as engine:
        yield engine
