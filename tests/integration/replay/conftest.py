from contextlib import aclosing

import pytest

from playcall.audit.replay.recording import load
from playcall.authoring.folder import build_release
from playcall.simulation.local_models import LocalModels
from playcall.simulation.replay.comparison import compare
from playcall.store.releases import Releases
from tests.support.engine import write_agent


@pytest.fixture
def recorded(engine):
    async def recorded(conversation=None):
        await engine.entries(conversation=conversation)
        return await load(engine.store, Releases(engine.store), conversation or engine.id)

    return recorded


@pytest.fixture
async def runner(engine):
    async with aclosing(LocalModels(engine.environ)) as runner:
        yield runner


@pytest.fixture
def against(engine, recorded, runner):
    """Compare the test's conversation with an edit, and see that the shop hears nothing of it."""

    async def against(changes=None, *answers, model=None):
        recording, calls = await recorded(), (len(engine.shop.reads), len(engine.shop.refunds))
        engine.model.answers(*answers)
        edited = build_release(write_agent(engine.folder / "edited", changes))
        comparison = await compare(recording, edited, runner, model)
        assert (len(engine.shop.reads), len(engine.shop.refunds)) == calls
        return comparison

    return against
