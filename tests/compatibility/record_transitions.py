"""Records what the newest engine version does, for every later release to be compared with.

    python -m tests.compatibility.record_transitions [PYTEST ARGUMENTS]

It runs `tests/unit`, or the tests that you name, with this module as a plugin that captures each call of the state
machine. It adds the calls in earlier recordings and seeded variations, keeps a few for every branch, and writes them
with their results to `engine-N/transitions.jsonl.gz`. Until version N is released, delete that folder and record
again whenever you change what N does. After that, the recording is never changed.

`engine-1` was made in the same way in a checkout of commit bfbe131 whose source was not modified, from its tests of
the engine, the desk, flows, replay, the companion and operations, and a few calls made up for branches that those miss.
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

import playcall
from playcall.engine import versions
from playcall.engine.records.effects import Effect, Input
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
VARIATIONS = 30_000


def pytest_configure(config):
    """Put a capturing wrapper in place of each function, in every module that has imported it so far."""
    log = Path(os.environ[CAPTURE_FOLDER], f"{os.getpid()}.jsonl").open("ab", buffering=0)  # noqa: SIM115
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


def traced(call):
    """Make the call. Give its result, and each step from one bytecode instruction to the next that it took.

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
        return make_call(**call), arcs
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


def select(lines):
    """Choose transitions so that every branch taken, and every field seen, has a few different samples."""
    kept, samples, paths = [], Counter(), set()

    def keep(calls, wanted):
        for call in calls:
            try:
                result, arcs = traced(call)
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


def capture(arguments):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", "-q", "-p", __spec__.name, *arguments]
        if subprocess.run(command, env=os.environ | {CAPTURE_FOLDER: folder}).returncode:
            sys.exit("Nothing was recorded, because the tests did not pass.")
        return [line for file in Path(folder).iterdir() for line in file.read_bytes().splitlines()]


def main(arguments):
    if unlabelled := [kind.__name__ for kind in get_args(Input | Effect) if kind not in LABELS]:
        sys.exit(f"First give {', '.join(unlabelled)} a label in tests/compatibility/transitions.py.")
    version = versions.LATEST.value
    file = Path(__file__).with_name(f"engine-{version}") / "transitions.jsonl.gz"
    if file.exists():
        sys.exit(
            f"{file.parent} exists. If version {version} has not been released, delete the folder and try "
            "again. Otherwise add a version to playcall/engine/versions.py."
        )
    transitions = select([*capture(arguments or ["tests/unit"]), *carried_over()])
    file.parent.mkdir(exist_ok=True)
    save(file, transitions)
    print(f"Wrote {len(transitions)} transitions, {file.stat().st_size:,} bytes, to {file}")


if __name__ == "__main__":
    main(sys.argv[1:])
