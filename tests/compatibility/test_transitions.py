"""The state machine still does exactly what each engine version did. `record_engine.py` makes the recordings.

A replay, Temporal's or the journal's, runs the machine again on old inputs. So any difference in its state, its
journal events or its effects breaks a conversation that has passed through that step.
"""

import difflib
import json
from functools import cache

import pytest

from playcall.engine.versions import Version
from tests.compatibility.advice import fail
from tests.compatibility.transitions import RECORDINGS, load, make_call, version_of

EXAMPLES = 2
MAX_DIFF_LINES = 20
MAX_LINE = 200

recorded = cache(load)


def outcome(transition):
    try:
        return make_call(transition["function"], transition["given"])
    except Exception as error:
        return {"raised": repr(error)}


def explain(number, transition, result):
    given = transition["given"]
    called = [transition["function"], *given.get("input", ()), given.get("frame", {}).get("type")]
    heading = f"Line {number} ({', '.join(filter(None, called))})"
    if "raised" in result:
        return f"{heading} raises {result['raised']}"
    before, after = (list(lines_of(side)) for side in (transition["result"], result))
    diff = [line for line in difflib.unified_diff(before, after, n=0) if line[:2] in ("- ", "+ ")]
    shown = [line[:MAX_LINE] for line in diff[:MAX_DIFF_LINES]]
    return "\n".join([f"{heading}, - as recorded and + now:", *shown])


def lines_of(value, path=" "):
    """A line for each plain value. Paths hold no index, so that one more item is not a change to all after it."""
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from lines_of(value[key], f"{path}.{key}")
    elif isinstance(value, list) and value:
        for item in value:
            yield from lines_of(item, f"{path}[]")
    else:
        yield f"{path} = {json.dumps(value, ensure_ascii=False)}"


@pytest.mark.parametrize("file", RECORDINGS, ids=lambda file: file.parent.name)
def test_recorded_transitions_give_the_same_state_events_and_effects(file):
    transitions = recorded(file)
    differing = [
        (number, transition, result)
        for number, transition in enumerate(transitions, 1)
        if (result := outcome(transition)) != transition["result"]
    ]
    if differing:
        smallest = sorted(differing, key=lambda each: len(json.dumps(each)))[:EXAMPLES]
        fail(
            f"{len(differing)} of the {len(transitions)} transitions in {file.parent.name}/{file.name} differ.",
            *(explain(*each) for each in smallest),
        )


def test_every_engine_version_has_a_recording():
    covered = {version_of(transition) for file in RECORDINGS for transition in recorded(file)}
    missing = [version.name for version in Version if version.value not in covered]
    assert not missing, f"Record {', '.join(missing)}: python -m tests.compatibility.record_engine"
