import pytest

from playcall.audit.replay import exact, recording
from playcall.core.metrics import REGISTRY
from playcall.store.releases import Releases


@pytest.fixture
def counted():
    """`counted(name, **labels)` gives a function that tells how much that counter has risen since."""

    def watch(name, **labels):
        def read():
            return REGISTRY.get_sample_value(f"playcall_{name}_total", labels) or 0

        before = read()
        return lambda: read() - before

    return watch


@pytest.fixture
def replays(engine):
    async def check():
        await engine.entries()
        result = exact.replay(await recording.load(engine.store, Releases(engine.store), engine.id))
        assert result.confirmed, result.difference

    return check


@pytest.fixture
def redeploy(engine):
    """Replace the worker. The new one has nothing cached, so it replays each conversation's history."""

    async def replace(**options):
        await engine.stop_worker()
        await engine.start_worker(**options)

    return replace
