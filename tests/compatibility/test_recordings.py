"""What every earlier release stored still opens, whole. `record.py` makes the recordings."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory

from playcall.audit.bundle import open_bundle, verify_bundle
from playcall.audit.replay import exact, recording
from playcall.audit.verifying import verify_store
from playcall.authoring.folder import build_release
from playcall.store import releases
from playcall.store.journal import conversations
from playcall.store.store import Store
from playcall.worker.worker import WORKFLOWS
from tests.compatibility.advice import ADVICE
from tests.support.sandbox import sandboxed_replayer

RECORDINGS = sorted(file.parent for file in Path(__file__).parent.glob("*/histories.json.gz"))
every_release = pytest.mark.parametrize("folder", RECORDINGS, ids=lambda folder: folder.name)


def histories(folder):
    recorded = json.loads(gzip.decompress((folder / "histories.json.gz").read_bytes()))
    return [WorkflowHistory.from_json(item["id"], item["history"]) for item in recorded]


def test_every_workflow_type_has_a_recorded_history():
    starts = (history.events[0] for folder in RECORDINGS for history in histories(folder))
    recorded = {event.workflow_execution_started_event_attributes.workflow_type.name for event in starts}
    assert recorded >= {workflow._Definition.must_from_class(kind).name for kind in WORKFLOWS}


@every_release
async def test_histories_replay(folder):
    async def each():
        for history in histories(folder):
            yield history

    replayer = sandboxed_replayer()
    results = await replayer.replay_workflows(each(), raise_on_replay_failure=False)
    assert results.replay_failures == {}, ADVICE


@every_release
async def test_the_database_migrates_verifies_and_replays(folder, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript(gzip.decompress((folder / "store.sql.gz").read_bytes()).decode())
    async with Store.open(tmp_path / "old.db", migrate=True) as store:
        report = await verify_store(store)
        assert (report.faults, report.conversations) == ([], 2)
        for conversation in ("journey", "escalation"):
            replayed = exact.replay(await recording.load(store, releases.Releases(store), conversation))
            assert replayed.confirmed, f"{ADVICE}\n{replayed.difference}"
        assert (await store.read(conversations.transcript, "journey"))[-1].text == "Refunded."
        assert await store.read(releases.current) == build_release(folder / "agent").id


@every_release
def test_the_bundle_verifies_and_opens(folder):
    data = (folder / "journey.bundle").read_bytes()
    report = verify_bundle(data)
    assert (report.faults, report.entries) == ([], len(open_bundle(data).entries))
    assert report.entries > 30
