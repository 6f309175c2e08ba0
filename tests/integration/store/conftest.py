import pytest

from playcall.store.store import Store


@pytest.fixture(params=["sqlite", "postgresql"])
async def store(request, postgres, tmp_path):
    database = tmp_path / "playcall.db" if request.param == "sqlite" else await postgres.database()
    async with Store.open(database, migrate=True) as store:
        yield store
