"""Records what the newest engine version does, for every later release to be compared with.

    python -m tests.compatibility.record_engine [PYTEST ARGUMENTS]

It runs `tests/unit`, or the tests that you name, with this module as a plugin, and writes two files in `engine-N`:

- `transitions.jsonl.gz` has calls of the state machine with their results: a few for every branch, chosen from the
  tests' calls, those in earlier recordings and seeded variations.
- `journals.json.gz` has whole journals with their releases: the previous version's conversations, run again at
  version N, and each conversation that a test holds with `Talk` and that takes a branch which those miss.

Until version N is released, delete that folder and record again whenever you change what N does. After that, the
recording is never changed.

`engine-1` was made in a checkout of commit bfbe131 whose source was not modified. It comes from that commit's tests,
those on Temporal too, and from a few calls and conversations made up for branches that they miss.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from msgspec.structs import replace

import playcall
from playcall.audit.replay.exact import replay
from playcall.core.journal import EventKind
from playcall.engine import versions
from playcall.engine.records.effects import Effect, Input
from tests.compatibility.journals import (
    JOURNALS,
    describe_journal,
    final_version,
    load_journals,
    open_journal,
    run_again,
    save_journals,
)
from tests.compatibility.transitions import (
    FUNCTIONS,
    LABELS,
    RECORDINGS,
    describe_call,
    load,
    make_call,
    save,
    version_of,
)

CAPTURE_FOLDER = "PLAYCALL_TEST_CAPTURE_FOLDER"
SOURCE = str(Path(playcall.__file__).parent)
SAMPLES_PER_FEATURE = 5
SMALL = 10_000
"""Bytes. A larger call is kept only if it does something that no other does."""
SMALL_JOURNAL = 100_000
"""Bytes, with its release. A test's journal is left out if it is larger."""
VARIATIONS = 30_000


def pytest_configure(config):
    """Put a capturing wrapper in place of each function, in every module that has imported it so far."""
    log = Path(os.environ[CAPTURE_FOLDER], f"{os.getpid()}.calls").open("ab", buffering=0)  # noqa: SIM115
    config.add_cleanup(log.close)

    def capturing(label, function):
        def wrapper(*arguments):
            with suppress(TypeError, UnicodeError):  # Some tests give the machine what is no JSON.
                log.write(msgspec.json.encode(describe_call(label, *arguments)) + b"\n")
            return function(*arguments)

        return wrapper

    modules = [module for name, module in sys.modules.items() if name.startswith("playcall.")]
    for label, function in FUNCTIONS.items():
        for module in modules:
            if vars(module).get(function.__name__) is function:
                setattr(module, function.__name__, capturing(label, function))


@pytest.fixture(autouse=True)
def capture_journals(request):
    from tests.support.talk import Talk  # Only now, so that it imports the capturing wrappers.

    talks, begin = [], Talk.__init__

    def capturing(talk, *arguments, **options):
        begin(talk, *arguments, **options)
        talks.append(talk)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Talk, "__init__", capturing)
        yield
    with Path(os.environ[CAPTURE_FOLDER], f"{os.getpid()}.journals").open("a") as log:
        for talk in talks:
            if talk.bodies(EventKind.MOVED):  # It has only one of its releases.
                continue
            (first, *rest), release = talk.events, talk.release
            first = replace(first, body=replace(first.body, release=release.id))
            name = request.node.originalname.removeprefix("test_")
            print(json.dumps(describe_journal(name, [first, *rest], {release.id: release})), file=log)


def traced(function, *arguments):
    """Call the function. Give its result, and each step from one bytecode instruction to the next that it took.

    Bytecode tells apart the branches within a line, such as those of `a or b`.
    """
    arcs = set()

    def enter(frame, event, argument):
        code, last = frame.f_code, -1
        if not code.co_filename.startswith(SOURCE):
            return None
        frame.f_trace_opcodes, place = True, (code.co_filename, code.co_firstlineno, code.co_name)

        def follow(frame, event, argument):
            nonlocal last
            if event == "opcode":
                arcs.add((place, last, last := frame.f_lasti))
            return follow

        return follow

    sys.settrace(enter)
    try:
        return function(*arguments), arcs
    finally:
        sys.settrace(None)


def fields(value, parent=""):
    """Each key in some JSON, with the key above it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield parent, key
            yield from fields(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, parent)


def variations(transitions, chance):
    """What may happen at any moment, but seldom does in a test: a request comes, time passes, an effect fails."""
    steps = [transition["given"] for transition in transitions if transition["function"] == "step"]
    requests = [given["input"]["arrived"]["request"] for given in steps if "arrived" in given["input"]]
    requests += [request for given in steps for request in given["state"].get("inbox", ())]
    steps = [given for given in steps if "arrived" not in given["input"]]
    for number in range(VARIATIONS):
        given, request = chance.choice(steps), chance.choice(requests) | {"id": f"extra-{number}"}
        state = given["state"]
        match chance.choice(("request", "request", "request", "admit", "later", "failure")):
            case "request":
                given = given | {"state": state | {"inbox": [request, *state.get("inbox", ())]}}
            case "admit":
                state = state | {"inbox": [request] * chance.choice((0, 0, 7, 8))}
                given = {"frame": given["frame"], "state": state, "request": request}
            case "later":
                given = given | {"now": given["now"] + chance.choice((60, 3600, 86_400, 30 * 86_400))}
            case "failure":
                given = given | {"input": {"failed": {"type": "broke", "reason": "It failed."}}}
        yield {"function": "step" if "input" in given else "admit", "given": given}


def select_transitions(lines):
    """Choose transitions so that every branch taken, and every field seen, has a few different samples."""
    kept, samples, paths = [], Counter(), set()

    def keep(calls, wanted):
        for call in calls:
            try:
                result, arcs = traced(make_call, call["function"], call["given"])
            except Exception:  # The machine was given something impossible, so no behaviour is promised.
                continue
            transition = call | {"result": result}
            features = frozenset((*arcs, *fields(transition)))
            is_wanted = features not in paths and any(samples[feature] < wanted for feature in features)
            if is_wanted and version_of(transition) == versions.LATEST.value:
                kept.append(transition)
                samples.update(features)
                paths.add(features)

    chance, lines = random.Random(0), sorted(set(lines), key=lambda line: (len(line), line))
    small = [line for line in lines if len(line) <= SMALL]
    keep(map(json.loads, chance.sample(small, len(small))), SAMPLES_PER_FEATURE)
    keep(variations(tuple(kept), chance), 2)
    keep(map(json.loads, lines[len(small) :]), 1)
    return kept


def carried_over():
    """The calls in earlier recordings, as if their conversations had been upgraded, and those upgrades."""
    version = versions.LATEST.value
    for file in RECORDINGS:
        for transition in load(file):
            function, given = transition["function"], transition["given"]
            if given.get("input", {}).keys() & {"wake", "model_result"}:
                upgrade = {"upgrade": {"type": "upgrade", "version": version}}
                yield msgspec.json.encode({"function": function, "given": given | {"input": upgrade}})
            if "upgrade" not in given.get("input", ()):
                (given["start"] if function == "start" else given["state"]["session"])["version"] = version
                yield msgspec.json.encode({"function": function, "given": given})


def select_journals(captured):
    """All of the previous version's journals, run again, and whichever others take a branch that those miss."""
    version, kept, seen = versions.LATEST.value, [], set()

    def keep(journal, *, always=False):
        replayed, arcs = traced(replay, open_journal(journal))
        if not replayed.confirmed:
            sys.exit(
                f"Nothing was recorded, because {journal['name']} does not replay: {replayed.difference}"
            )
        if final_version(journal) == version and (always or arcs - seen):
            kept.append(journal)
            seen.update(arcs)

    earlier = load_journals(max(JOURNALS, key=lambda file: int(file.parent.name.removeprefix("engine-"))))
    for journal in earlier:
        keep(run_again(journal, version), always=True)
    for journal in earlier:
        keep(run_again(journal, version, upgrade=True))
    for line in sorted((line for line in captured if len(line) <= SMALL_JOURNAL), key=len):
        keep(run_again(json.loads(line), version))
    return kept


def capture(arguments):
    """The calls of the state machine that the tests make, and their journals, each as a line of JSON."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", "-q", "-p", __spec__.name, *arguments]
        if subprocess.run(command, env=os.environ | {CAPTURE_FOLDER: folder}).returncode:
            sys.exit("Nothing was recorded, because the tests did not pass.")
        return [
            [line for file in Path(folder).glob(files) for line in file.read_bytes().splitlines()]
            for files in ("*.calls", "*.journals")
        ]


def main(arguments):
    if unlabelled := [kind.__name__ for kind in get_args(Input | Effect) if kind not in LABELS]:
        sys.exit(f"First give {', '.join(unlabelled)} a label in tests/compatibility/transitions.py.")
    version = versions.LATEST.value
    folder = Path(__file__).with_name(f"engine-{version}")
    if folder.exists():
        sys.exit(
            f"{folder} exists. If version {version} has not been released, delete the folder and try "
            "again. Otherwise add a version to playcall/engine/versions.py."
        )
    calls, journals = capture(arguments or ["tests/unit"])
    journals, transitions = select_journals(journals), select_transitions([*calls, *carried_over()])
    folder.mkdir()
    save(folder / "transitions.jsonl.gz", transitions)
    save_journals(folder / "journals.json.gz", journals)
    size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"Wrote {len(transitions)} transitions and {len(journals)} journals, {size:,} bytes, to {folder}")


if __name__ == "__main__":
    main(sys.argv[1:])
