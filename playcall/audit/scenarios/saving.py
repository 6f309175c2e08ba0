"""Turns a stored conversation, or one invocation in it, into a scenario or an example."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from playcall.audit.replay.recording import Recording
from playcall.audit.replay.trace import Trace, TracedAction
from playcall.audit.scenarios.personal import Placeholders
from playcall.audit.scenarios.stable_values import firm, firm_input
from playcall.authoring.schemas import SCHEMA_FOLDER
from playcall.authoring.writing import to_yaml
from playcall.core.errors import BadInput, Conflict, NotFound
from playcall.core.journal import EventKind, JournalEvent
from playcall.engine.events import Invoked
from playcall.engine.records.requests import Command, Turn
from playcall.playbooks.definitions.base import Definition
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.definitions.scenario import FOLDER, Scenario

_FILE_NAME = re.compile(r"\w[\w -]{0,99}")


@dataclass(frozen=True)
class SavedDraft:
    """Show it to a person before it is written: not every personal detail can be recognised."""

    path: str
    """Inside the agent folder."""
    text: str
    placeholders: list[str]

    def write(self, folder: Path) -> Path:
        if not any(folder.glob("agent.y*ml")):
            raise NotFound(f"{folder} has no agent.yaml. Name the agent's folder.")
        path = folder / self.path
        if path.exists():
            raise Conflict(f"{path} exists. Choose another name.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(self.text)
        except OSError as error:
            raise BadInput(f"{path} cannot be written: {error.strerror}.") from error
        return path


def invocations(recording: Recording) -> list[Invoked]:
    return [
        msgspec.convert(event.body, Invoked) for event in recording.events if event.kind == EventKind.INVOKED
    ]


def draft_scenario(recording: Recording, name: str, invocation: int | None = None) -> SavedDraft:
    """It expects the recorded actions, but not the recorded wording, and ends where people take over."""
    source = _Source(recording, invocation)
    fields: dict[str, Any] = {"tools": [], "turns": []}
    if (entry := source.entry) is not None:
        fields |= {
            "start": entry.name,
            "summary": source.clean(entry.summary),
            "inputs": source.clean(entry.inputs),
        }
        fields["turns"].append({"expect": {"actions": []}})
    if source.release.flows:
        fields["now"] = datetime.fromtimestamp(round(recording.events[0].at), UTC)
    clock, due = 0.0, {}
    for event, deeds, _ in source.steps:
        turns = fields["turns"]
        if event.kind == EventKind.TURN and not event.body.get("tool_result"):
            if turns == [{"expect": {"actions": []}}]:
                turns.clear()
            turns.append(source.turn(event) | {"expect": {"actions": []}})
        elif event.kind == EventKind.WAIT_SET:
            due[event.body["name"]] = clock + round(event.body["due"] - event.at, 3)
        elif event.kind == EventKind.TIMER and (wait := event.body.get("errand")) in due:
            if (turns[-1].get("event") or {}).get("name") != wait and due[wait] > clock:
                turns.append({"after": due[wait] - clock, "expect": {"actions": []}})
                clock = due[wait]
        elif event.kind == EventKind.REPLY and turns:
            turns[-1]["expect"]["state"] = event.body.get("state", "PENDING")
        for deed in deeds if turns else ():
            _expect(source, deed, fields)
    if not fields["turns"]:
        raise BadInput("The bot had no turn in this conversation.")
    fields["turns"][0] = source.session_before(fields["turns"][0])
    return source.draft(f"{FOLDER}/{_file(name)}", "tests", Scenario, fields)


def _expect(source: "_Source", deed: TracedAction, fields: dict[str, Any]) -> None:
    expect, values = fields["turns"][-1]["expect"], source.clean(deed.values)
    if deed.kind == "tool":
        call: dict[str, Any] = {"name": deed.name, "action": deed.detail}
        call |= {"input": firm_input(source.release, deed.name, deed.detail, values)}
        expect["actions"].append({"tool": call})
        status, output = (
            (deed.result.status, source.clean(deed.result.output)) if deed.result else ("unknown", "")
        )
        answer = (
            {"output": output} if status == "ok" else {"error": str(output), "unknown": status == "unknown"}
        )
        fields["tools"].append(call | answer)
    elif deed.kind in ("playbook", "flow"):
        expect["actions"].append({deed.kind: {"name": deed.name, "inputs": firm(values)}})
    elif deed.kind == "finish":
        expect["actions"].append(
            {"finish": {"state": deed.detail, "name": deed.name, "outputs": firm(values)}}
        )
    elif deed.kind in ("wait", "schedule", "cancel"):
        expect["actions"].append({deed.kind: deed.name})
    elif deed.kind == "page":
        expect |= {"flow": deed.name, "page": deed.detail}


def draft_example(recording: Recording, name: str, invocation: int | None = None) -> SavedDraft:
    """An example belongs to one playbook. Left out, `invocation` is the conversation's only one."""
    if invocation is None:
        if len(found := invocations(recording)) != 1:
            raise BadInput(f"An example shows one invocation of a playbook. {_choices(recording)}")
        invocation = found[0].invocation
    source = _Source(recording, invocation)
    assert source.entry is not None, "an invocation was named"
    if (entry := source.entry).kind == "flow":
        raise BadInput(f"Invocation {invocation} is of the flow {entry.name}, and flows have no examples.")
    actions: list[dict[str, Any]] = []
    fields = {
        "input_summary": source.clean(entry.summary),
        "inputs": source.clean(entry.inputs),
        "actions": actions,
    }
    runs: dict[int, dict[str, Any]] = {}
    for event, deeds, holder in source.steps:
        if holder == invocation:
            actions += _spoken(source, event)
        for deed in deeds:
            if deed.kind == "finish" and (
                ended := fields if deed.invocation == invocation else runs.get(deed.invocation)
            ):
                ended |= {"state": deed.detail, "outputs": source.clean(deed.values)}
                if ended is fields or "input_summary" in ended:
                    ended["output_summary"] = source.clean(deed.text)
            elif holder == invocation and (action := _acted(source, deed)):
                actions.append(action)
                if deed.invocation:
                    runs[deed.invocation] = action[deed.kind]
    if (language := source.language) != source.release.agent.language:
        fields["language"] = language
    return source.draft(f"playbooks/{entry.name}/{_file(name)}", "examples", Example, fields)


def _spoken(source: "_Source", event: JournalEvent) -> Iterator[dict[str, Any]]:
    if event.kind == EventKind.TURN:
        turn = source.turn(event)
        # An awaited event reaches its playbook by a timer, perhaps much later.
        if turn["user"] or (turn["event"] and turn["event"]["name"] not in source.rules.events):
            yield {"user": turn["user"]} if turn["user"] else {"event": turn["event"]}
    elif event.kind == EventKind.TIMER and (wait := event.body.get("errand")):
        yield {"event": source.event_of(wait, event.at)}
    elif event.kind == EventKind.MODEL:
        text = event.body["call"]["answer"]["message"].get("text", "").strip()
        if text and text in source.said:  # The text of a refused answer was never sent.
            yield {"agent": source.clean(text)}


def _acted(source: "_Source", deed: TracedAction) -> dict[str, Any] | None:
    values = source.clean(deed.values)
    if deed.kind == "tool":
        output = source.clean(deed.result.output) if deed.result else None
        return {"tool": {"name": deed.name, "action": deed.detail, "input": values, "output": output}}
    if deed.kind in ("playbook", "flow"):
        summary = {"input_summary": source.clean(deed.text)} if deed.kind == "playbook" else {}
        return {deed.kind: {"name": deed.name, "inputs": values, "state": "PENDING"} | summary}
    return {deed.kind: deed.name} if deed.kind in ("wait", "schedule", "cancel") else None


class _Step(NamedTuple):
    event: JournalEvent
    deeds: list[TracedAction]
    holder: int
    """The invocation that had the floor, or that the fact's turn was about to start."""


class _Source:
    """The part of a conversation that is to be saved."""

    def __init__(self, recording: Recording, invocation: int | None) -> None:
        self._recording, self.rules = recording, recording.start.rules
        self.release = list(recording.releases.values())[-1]
        entries = {each.invocation: each.entry for each in invocations(recording)}
        if invocation is not None and invocation not in entries:
            raise NotFound(f"There is no invocation {invocation}. {_choices(recording)}")
        self.entry = entries[invocation] if invocation is not None else None
        trace = Trace()
        everything = list(_steps(recording.events, trace))
        self.said = {deed.text for deed in trace.deeds if deed.kind == "say"}
        self._turns = [
            msgspec.convert(event.body, Turn) for event in recording.events if event.kind == EventKind.TURN
        ]
        self.language = next(
            (turn.language for turn in reversed(self._turns) if turn.language), self.rules.language
        )
        self._before, self.steps = _part(everything, invocation)
        trusted = {name for turn in self._turns for name in turn.trusted}
        declared = self.release.agent.parameters
        private = {*self.rules.sensitive, *self.rules.trusted, *trusted}
        self._placeholders = Placeholders(
            {name for name in private if not (name in declared and declared[name].enum)}
        )
        for turn in self._turns:
            self._placeholders.learn(
                recording.hide([turn.trusted, turn.parameters, turn.event and turn.event.data])
            )
        for deed in trace.deeds:
            self._placeholders.learn(
                recording.hide([deed.values, deed.result and deed.result.output, deed.text])
            )
        self._placeholders.learn(recording.hide([turn.text for turn in self._turns]))

    def clean(self, data: Any) -> Any:
        return self._placeholders.replace(self._recording.hide(data))

    def turn(self, event: JournalEvent) -> dict[str, Any]:
        turn = msgspec.convert(event.body, Turn)
        return {
            "user": self.clean(turn.text),
            "event": turn.event and {"name": turn.event.name, "data": self.clean(turn.event.data)},
            "language": turn.language,
            "parameters": self.clean(turn.parameters),
            "trusted": self.clean(turn.trusted),
        }

    def session_before(self, turn: dict[str, Any]) -> dict[str, Any]:
        """The first turn, which also sets what the session held by then."""
        given = [
            msgspec.convert(step.event.body, Turn)
            for step in self._before
            if step.event.kind == EventKind.TURN
        ]
        values = {
            name: value
            for step in self._before
            for deed in step.deeds
            if deed.kind == "set"
            for name, value in deed.values.items()
        }
        values |= {
            name: value for each in given[-1:] for name, value in (each.parameters | each.trusted).items()
        }
        trusted = {*self.rules.trusted, *(name for each in given for name in each.trusted)}
        for name, value in self.clean(values).items():
            turn.setdefault("trusted" if name in trusted else "parameters", {}).setdefault(name, value)
        language = next((each.language for each in reversed(given) if each.language), "")
        return turn | {"language": turn.get("language") or language}

    def event_of(self, wait: str, at: float) -> dict[str, Any]:
        """What the playbook was told when the errand fell due."""
        if wait not in self.rules.events:
            return {"name": wait}
        came = [
            recorded
            for recorded in self._recording.events
            if recorded.kind == EventKind.TURN and recorded.at <= at
        ]
        events = (
            event
            for recorded in reversed(came)
            if (event := self.turn(recorded)["event"]) and event["name"] == wait
        )
        return next(events, {"name": f"{wait}.timeout"})

    def draft(self, path: str, schema: str, model: type[Definition], fields: dict[str, Any]) -> SavedDraft:
        text = to_yaml(
            model.model_validate(fields), schema=f"{'../' * path.count('/')}{SCHEMA_FOLDER}/{schema}.json"
        )
        return SavedDraft(path, text, sorted(self._placeholders.replaced))


def _steps(events: list[JournalEvent], trace: Trace) -> Iterator[_Step]:
    stack, jumper = [0], 0
    for event, following in zip(events, [*events[1:], events[-1]], strict=True):
        seen, holder = len(trace.deeds), stack[-1]
        trace.read([event])
        if event.kind == EventKind.INVOKED:
            holder = jumper or holder  # A routine is run by the playbook that has just ended.
            stack.append(event.body["invocation"])
        elif following.kind == EventKind.INVOKED and event.kind in (EventKind.TURN, EventKind.TIMER):
            holder = following.body["invocation"]
        ended = stack.pop() if event.kind == EventKind.RETURNED else 0
        jumper = ended if ended and event.body["outcome"].get("jump") else 0
        yield _Step(event, trace.deeds[seen:], holder)


def _part(steps: list[_Step], invocation: int | None) -> tuple[list[_Step], list[_Step]]:
    """What came before the invocation or the conversation's first turn, and the bot's steps from there on."""
    first = 0
    if invocation is not None:
        first = next((at for at, step in enumerate(steps) if step.holder == invocation), -1)
        if first < 0:
            raise BadInput(f"Invocation {invocation} has done nothing yet.")
    chosen = []
    for step, following in zip(steps[first:], [*steps[first + 1 :], None], strict=True):
        event = step.event
        if event.kind == EventKind.COMMAND and msgspec.convert(event.body, Command).preempts:
            break
        if event.kind == EventKind.TIMER and event.body.get("timer") == "idle":
            break
        if not (event.kind == EventKind.INVOKED and event.body["invocation"] == invocation):
            chosen.append(step)
        if event.kind == EventKind.RETURNED and event.body["invocation"] == invocation:
            chosen += [following] if following and event.body["outcome"].get("jump") else []
            break
        if event.kind == EventKind.REPLY and event.body.get("owner", "bot") != "bot":
            break
    return steps[:first], chosen


def _choices(recording: Recording) -> str:
    listed = ", ".join(f"{each.invocation} ({each.entry.name})" for each in invocations(recording))
    return f"This conversation has: {listed or 'none'}."


def _file(name: str) -> str:
    if not _FILE_NAME.fullmatch(stem := re.sub(r"\.ya?ml$", "", name.strip())):
        raise BadInput("A name has up to 100 letters, digits, spaces, hyphens and underscores.")
    return f"{stem}.yaml"
