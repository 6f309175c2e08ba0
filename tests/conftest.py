import gc
import os

import pytest


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """Walking what all earlier tests left takes seconds on a busy machine, which tests with timeouts would feel."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
async def temporal_address():
    from playcall.cli.temporal import temporal_server

    async with temporal_server(None) as address:
        yield address


@pytest.fixture(scope="session")
async def temporal(temporal_address):
    from playcall.temporal.connection import connect_temporal

    return await connect_temporal(temporal_address)


@pytest.fixture(scope="session")
async def postgres():
    from tests.support.postgres import postgres_server

    async with postgres_server() as server:
        yield server


@pytest.fixture
def engine_postgres(request):
    """With PLAYCALL_TEST_POSTGRES=1, an `engine` runs on PostgreSQL unless its test is marked `sqlite`."""
    wanted = os.environ.get("PLAYCALL_TEST_POSTGRES") and not request.node.get_closest_marker("sqlite")
    return request.getfixturevalue("postgres") if wanted else None


@pytest.fixture
async def engine(temporal, tmp_path, engine_postgres):
    from tests.support.engine import running_engine

    database = await engine_postgres.database() if engine_postgres else None
    async with running_engine(temporal, tmp_path, database=database) as engine:
        yield engine
