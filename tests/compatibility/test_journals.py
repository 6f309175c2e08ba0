"""Journals that each engine version wrote still replay exactly. `record_engine.py` makes the recordings.

This guards what a replay repeats besides the state machine: prompts, the checks of a model's answer, guards,
handlers, flows and expressions.
"""

import pytest

from playcall.audit.replay.exact import replay
from playcall.engine.versions import LATEST, Version
from playcall.playbooks.release import release_id
from tests.compatibility.advice import fail
from tests.compatibility.journals import JOURNALS, final_version, load_journals, open_journal, run_again

EXAMPLES = 3
MAX_VALUE = 300


def problem_of(journal):
    try:
        recording = open_journal(journal)
        for id, release in recording.releases.items():
            if (now := {release.id, release_id(release.files)}) != {id}:
                return f"Its release {id} now has the id {min(now - {id})}."
        replayed = replay(recording)
    except Exception as error:
        return f"It raises {repr(error)[:MAX_VALUE]}"
    if replayed.confirmed:
        return None
    if (found := replayed.difference) is None:
        return f"{replayed.unconfirmed_prompts} of its prompts now come from another renderer, and differ."
    return (
        f"Event {found.sequence} ({found.kind}): {found.what}\n"
        f"  recorded: {repr(found.recorded)[:MAX_VALUE]}\n"
        f"  now:      {repr(found.derived)[:MAX_VALUE]}"
    )


@pytest.mark.parametrize("file", JOURNALS, ids=lambda file: file.parent.name)
def test_recorded_journals_replay_exactly(file):
    journals = load_journals(file)
    problems = [f"{journal['name']}: {problem}" for journal in journals if (problem := problem_of(journal))]
    if problems:
        fail(
            f"{len(problems)} of the {len(journals)} journals in {file.parent.name}/{file.name} differ.",
            *problems[:EXAMPLES],
        )


def test_every_engine_version_has_journals():
    covered = {final_version(journal) for file in JOURNALS for journal in load_journals(file)}
    missing = [version.name for version in Version if version.value not in covered]
    assert not missing, f"Record {', '.join(missing)}: python -m tests.compatibility.record_engine"


def test_a_journal_that_is_upgraded_halfway_replays_exactly():
    journal = max(load_journals(JOURNALS[0]), key=lambda journal: len(journal["events"]))
    upgraded = run_again(journal, LATEST.value, upgrade=True)
    assert (final_version(upgraded), problem_of(upgraded)) == (LATEST, None)
