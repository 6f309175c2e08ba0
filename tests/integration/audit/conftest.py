"""One real conversation, recorded once. Each test gets its own copy of the data folder."""

import shutil

import pytest

from playcall.store.store import Store
from tests.support.engine import running_engine
from tests.support.journals import CARD
from tests.support.model import Says, call, finish


def example(name, selection):
    return {
        "name": name,
        "selection": selection,
        "actions": [{"user": "hi"}, {"agent": name}],
        "state": "PENDING",
    }


AGENT = {
    "playbooks/steering.yaml": {"examples": [example("greeting", "always"), example("retired", "never")]},
    "playbooks/returns.yaml": {"inputs": {"pin": {"sensitive": True}}},
}


@pytest.fixture(scope="session")
async def recorded(temporal, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    async with running_engine(temporal, folder) as engine:
        engine.id = "audited"
        await engine.deploy(AGENT)
        engine.shop.on_refund = lambda body: {"card": CARD, "lines": ["kettle"] * 4000}
        engine.model.answers(
            "Hello.",
            "What is that?",
            call("run_returns", summary="A return.", pin="zq7351"),
            call("createRefund", order_id="A-1"),
            Says("Refunded.") + finish(summary="Paid."),
            "Anything else?",
        )
        for text in ("hello \x1b[2J\n    9  forged", "zq7351", f"My pin. Refund A-1 to {CARD}"):
            await engine.send(text)
        await engine.playcall.operations.close(engine.id, "done")
    return folder


@pytest.fixture
def data(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "data")


@pytest.fixture
async def store(data):
    async with Store.open(data / "playcall.db", {}, migrate=True) as store:
        yield store
