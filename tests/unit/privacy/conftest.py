import pytest

from playcall.store.store import Store


@pytest.fixture
async def store(tmp_path):
    async with Store.open(tmp_path / "playcall.db", {}, migrate=True) as store:
        yield store
