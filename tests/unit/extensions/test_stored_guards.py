"""Releases that Playcall 0.1 stored have guards only in their definitions, and must keep them."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

from playcall.audit.bundle import open_bundle
from playcall.authoring.folder import build_release
from playcall.playbooks.release import Release
from tests.support.engine import write_agent

RECORDING = Path(__file__).parents[2] / "compatibility/0.1"


def guards_by_action(release):
    actions = (action for actions in release.actions.values() for action in actions.values())
    return {(action.tool, action.name): action.guards for action in actions if action.guards}


def test_the_recorded_release_keeps_its_id_and_its_guards():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(gzip.decompress((RECORDING / "store.sql.gz").read_bytes()).decode())
        ((manifest,),) = database.execute("SELECT manifest FROM releases")
    assert "guards" not in json.loads(manifest)["actions"]["orders"]["createRefund"]
    built = build_release(RECORDING / "agent")
    (bundled,) = open_bundle((RECORDING / "journey.bundle").read_bytes()).releases.values()
    for stored in Release.from_manifest(manifest, {}), bundled:
        assert stored.id == built.id
        assert stored.action("orders", "createRefund").guards.confirm == "Refund {order_id}?"
        assert guards_by_action(Release.from_manifest(stored.manifest(), {})) == guards_by_action(built)


def test_python_tools_client_functions_and_webhooks_keep_theirs_too(tmp_path):
    files = {
        "agent.yaml": {"name": "desk", "start": "help"},
        "playbooks/help.yaml": {"goal": "Help."},
        "tools/shop.py": "def pay() -> None: ...",
        "tools/shop.yaml": {"python": "shop.py", "actions": {"pay": {"guards": {"confirm": "Pay?"}}}},
        "tools/wipe.yaml": {"function": {}, "guards": {"confirm": "Wipe?"}},
        "webhooks/book.yaml": {"url": {"env": "URL"}, "guards": {"confirm": "Book?"}},
    }
    built = build_release(write_agent(tmp_path, base=files))
    manifest = json.loads(built.manifest())
    for actions in manifest["actions"].values():
        for action in actions.values():
            del action["guards"]
    stored = guards_by_action(Release.from_manifest(json.dumps(manifest).encode(), {}))
    assert stored == guards_by_action(built) and len(stored) == 3
