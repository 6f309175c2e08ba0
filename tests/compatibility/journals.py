"""Whole journals with their releases as JSON, so that a later release can replay them.

A recorded journal is `{"name": ..., "events": [...], "releases": {id: {"manifest": ..., "files": {...}}}}`.
"""

import gzip
import json
from pathlib import Path

from msgspec.structs import replace

from playcall.audit.replay.recording import Recording, plain
from playcall.core.journal import EventKind, JournalEvent
from playcall.engine import events
from playcall.engine.flows.advance import steer
from playcall.engine.flows.handlers import react
from playcall.engine.in_memory import InMemoryConversation
from playcall.engine.interpret import interpret
from playcall.engine.prompting import prompt_for
from playcall.engine.records import effects
from playcall.engine.records.flow_effects import RunFlow, RunHandlers
from playcall.engine.records.requests import Command, Turn
from playcall.engine.records.rules import rules_of
from playcall.playbooks.flows.records import NluRequest, NluResult
from playcall.playbooks.release import Release
from playcall.playbooks.selection import Selection

JOURNALS = sorted(Path(__file__).parent.glob("engine-*/journals.json.gz"))


def describe_journal(name, journal_events, releases):
    described = [{"kind": e.kind, "actor": e.actor, "at": e.at, "body": e.body} for e in journal_events]
    stored = {
        id: {
            "manifest": release.manifest().decode(),
            "files": {path: content.decode() for path, content in release.files.items()},
        }
        for id, release in releases.items()
    }
    return plain({"name": name, "events": described, "releases": stored})


def open_release(stored):
    files = {path: text.encode() for path, text in stored["files"].items()}
    return Release.from_manifest(stored["manifest"].encode(), files)


def open_journal(journal):
    return Recording(
        events=[JournalEvent(**event) for event in journal["events"]],
        sequences=list(range(len(journal["events"]))),
        releases={id: open_release(stored) for id, stored in journal["releases"].items()},
    )


def final_version(journal):
    """The engine version that the conversation ends on. The first version's journals name none."""
    kinds = (EventKind.STARTED, EventKind.UPGRADED)
    return max(event["body"].get("version", 1) for event in journal["events"] if event["kind"] in kinds)


def run_again(journal, version, *, upgrade=False):
    """The journal that the same requests, model answers and tool results give at another engine version.

    With `upgrade`, the conversation starts on its own version and rises halfway through.
    """
    recording = open_journal(journal)
    start, releases = recording.start, recording.releases
    start = replace(
        start, rules=rules_of(releases[start.release]), version=start.version if upgrade else version
    )
    run = InMemoryConversation(start, recording.events[0].at)
    _settle(run, releases)
    for number, event in enumerate(recording.events):
        run.now = event.at
        is_due = number >= len(recording.events) // 2 and run.state.session.version < version
        if is_due and isinstance(run.waiting, effects.Idle | effects.CallModel):
            run.give(effects.Upgrade(version=version))
        _give_again(run, releases[run.state.session.release], events.body_of(event))
        _settle(run, releases)
    return describe_journal(journal["name"], run.events, releases)


def _give_again(run, release, body):
    """If the event came from outside the engine and the conversation waits for its like, make it the next input."""
    match body, run.waiting:
        case Turn() | Command(), effects.Idle() | effects.Return():
            run.arrive(body)
            run.give(effects.Wake())
        case Command(preempts=True), effects.CallModel() | effects.CallTool() | RunFlow():
            run.give(effects.Preempted(command=body))
        case events.TimerFired(), effects.Idle():
            run.give(effects.Wake())
        case events.ModelCalled(call=call), effects.CallModel() as effect:
            _, prompt = prompt_for(release, effect, call.prompt.examples or Selection())
            run.give(interpret(release, effect, replace(call, prompt=prompt)))
        case events.TranscriptSummarised(), effects.CallModel():
            run.give(body.result)
        case events.ToolAnswered(), effects.CallTool() as effect if body.key == effect.key:
            run.give(body.result)
        case events.FlowAdvanced(), RunFlow() as effect:
            heard = list(body.result.heard)
            while isinstance(advanced := steer(release, effect, heard), NluRequest):
                heard.append(NluResult())
            run.give(advanced)
        case effects.Failed(), effects.CallModel() | effects.CallTool() | RunFlow():
            run.give(body)
        case events.WorkflowLost(workflow=workflow), _ if run.callers:
            run.lose(int(workflow.rpartition("/")[2]), workflow)


def _settle(run, releases):
    """Take the steps that need nothing from outside."""
    while isinstance(run.waiting, effects.Invoke | effects.Return | RunHandlers) and not run.ended:
        if isinstance(run.waiting, RunHandlers):
            run.give(react(releases[run.state.session.release], run.waiting))
        else:
            run.hand_over()


def load_journals(file):
    recorded = json.loads(gzip.decompress(file.read_bytes()))
    return [
        journal | {"releases": {id: recorded["releases"][id] for id in journal["releases"]}}
        for journal in recorded["journals"]
    ]


def save_journals(file, journals):
    """Each release is written once, however many journals use it."""
    recorded = {
        "releases": {id: stored for journal in journals for id, stored in journal["releases"].items()},
        "journals": [journal | {"releases": list(journal["releases"])} for journal in journals],
    }
    file.write_bytes(gzip.compress(json.dumps(recorded).encode(), mtime=0))
