"""Turns a stored conversation, or one invocation in it, into a scenario or an example."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from playcall.audit.replay.recording import Recording, plain
from playcall.audit.replay.trace import Trace, TracedAction
from playcall.audit.scenarios.personal import Placeholders
from playcall.audit.scenarios.stable_values import stable, stable_input
from playcall.authoring.schemas import SCHEMA_FOLDER
from playcall.authoring.yaml_writer import to_yaml
from playcall.core.errors import BadInput, Conflict, NotFound
from playcall.core.records import Record
from playcall.engine.events import InvocationEnded, Invoked, ModelCalled, TimerFired, body_of
from playcall.engine.records.effects import ToolResult, Upgrade
from playcall.engine.records.requests import Command, Reply, Turn
from playcall.engine.records.state import Wait
from playcall.playbooks.definitions.base import Definition
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.definitions.scenario import FOLDER, Scenario

_FILE_NAME = re.compile(r"\w[\w -]{0,99}")


@dataclass(frozen=True)
class Draft:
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
    return [body for body in map(body_of, recording.events) if isinstance(body, Invoked)]


def draft_scenario(recording: Recording, name: str, invocation: int | None = None) -> Draft:
    """It expects the recorded actions, but not the recorded wording, and ends where people take over."""
    excerpt = _Excerpt(recording, invocation)
    fields: dict[str, Any] = {"tools": [], "turns": []}
    turns, clean = fields["turns"], excerpt.clean
    if (entry := excerpt.entry) is not None:
        fields |= {"start": entry.name, "summary": clean(entry.summary), "inputs": clean(entry.inputs)}
        turns.append({"expect": {"actions": []}})
    if excerpt.release.flows:
        fields["now"] = datetime.fromtimestamp(round(recording.events[0].at), UTC)
    clock, due = 0.0, dict[str, float]()
    for step in excerpt.steps:
        match body := step.body:
            case Turn(tool_result=None):
                if turns == [{"expect": {"actions": []}}]:
                    turns.clear()
                turns.append(excerpt.turn(body) | {"expect": {"actions": []}})
            case Wait():
                due[body.name] = clock + round(body.due - step.at, 3)
            case TimerFired(wait=str(wait)) if due.get(wait, 0) > clock:
                if (turns[-1].get("event") or {}).get("name") != wait:
                    turns.append({"after": due[wait] - clock, "expect": {"actions": []}})
                    clock = due[wait]
            case Reply() if turns:
                turns[-1]["expect"]["state"] = body.state
        for action in step.actions if turns else ():
            _expect(excerpt, action, turns[-1]["expect"], fields["tools"])
    if not turns:
        raise BadInput("The bot had no turn in this conversation.")
    turns[0] = excerpt.session_before(turns[0])
    return excerpt.draft(f"{FOLDER}/{_file(name)}", "tests", Scenario, fields)


def _expect(excerpt: "_Excerpt", action: TracedAction, expect: dict[str, Any], mocks: list[Any]) -> None:
    """Add the action to a turn's expectations, and for a tool call add a mock with its result."""
    kind, name, values = action.kind, action.name, excerpt.clean(action.values)
    if kind == "tool":
        given = stable_input(excerpt.release, name, action.detail, values)
        call = {"name": name, "action": action.detail, "input": given}
        expect["actions"].append({kind: call})
        result = action.result or ToolResult(status="unknown", output="")
        output = excerpt.clean(result.output)
        failure = {"error": str(output), "unknown": result.status == "unknown"}
        mocks.append(call | ({"output": output} if result.status == "ok" else failure))
    elif kind in ("playbook", "flow"):
        expect["actions"].append({kind: {"name": name, "inputs": stable(values)}})
    elif kind == "finish":
        expect["actions"].append({kind: {"state": action.detail, "name": name, "outputs": stable(values)}})
    elif kind in ("wait", "schedule", "cancel"):
        expect["actions"].append({kind: name})
    elif kind == "page":
        expect |= {"flow": name, "page": action.detail}


def draft_example(recording: Recording, name: str, invocation: int | None = None) -> Draft:
    """An example belongs to one playbook. Left out, `invocation` is the conversation's only one."""
    if invocation is None:
        if len(found := invocations(recording)) != 1:
            raise BadInput(f"An example shows one invocation of a playbook. {_choices(recording)}")
        invocation = found[0].invocation
    excerpt = _Excerpt(recording, invocation)
    assert excerpt.entry is not None, "an invocation was named"
    if (entry := excerpt.entry).kind == "flow":
        raise BadInput(f"Invocation {invocation} is of the flow {entry.name}, and flows have no examples.")
    actions: list[dict[str, Any]] = []
    clean = excerpt.clean
    fields = {"input_summary": clean(entry.summary), "inputs": clean(entry.inputs), "actions": actions}
    runs = {invocation: fields}
    for step in excerpt.steps:
        if step.active == invocation:
            actions += _spoken(excerpt, step)
        for action in step.actions:
            if action.kind == "finish" and (ended := runs.get(action.invocation)):
                ended |= {"state": action.detail, "outputs": clean(action.values)}
                if "input_summary" in ended:
                    ended["output_summary"] = clean(action.text)
            elif step.active == invocation and (written := example_action(action, clean)):
                actions.append(written)
                if action.invocation:
                    runs[action.invocation] = written[action.kind]
    if (language := excerpt.language) != excerpt.release.agent.language:
        fields["language"] = language
    return excerpt.draft(f"playbooks/{entry.name}/{_file(name)}", "examples", Example, fields)


def _spoken(excerpt: "_Excerpt", step: "_Step") -> Iterator[dict[str, Any]]:
    match body := step.body:
        case Turn():
            turn = excerpt.turn(body)
            # An awaited event reaches its playbook by a timer, perhaps much later.
            if body.text or (body.event and body.event.name not in excerpt.rules.events):
                yield {"user": turn["user"]} if body.text else {"event": turn["event"]}
        case TimerFired(wait=str(wait)):
            yield {"event": excerpt.event_of(wait, step.at)}
        # The text of a refused answer was never sent.
        case ModelCalled(call=call) if (text := call.answer.message.text.strip()) and text in excerpt.said:
            yield {"agent": excerpt.clean(text)}


def example_action(action: TracedAction, clean: Callable[[Any], Any] = plain) -> dict[str, Any] | None:
    """The action as an example writes it. None if examples have no such action."""
    kind, values = action.kind, clean(action.values)
    if kind == "tool":
        output = clean(action.result.output) if action.result else None
        return {kind: {"name": action.name, "action": action.detail, "input": values, "output": output}}
    if kind in ("playbook", "flow"):
        summary = {"input_summary": clean(action.text)} if kind == "playbook" else {}
        return {kind: {"name": action.name, "inputs": values, "state": "PENDING"} | summary}
    return {kind: action.name} if kind in ("wait", "schedule", "cancel") else None


class _Step(NamedTuple):
    """One journal event, with the actions in it."""

    body: Record
    at: float
    actions: list[TracedAction]
    active: int
    """The invocation that was running, or that the event's turn was about to start."""


class _Excerpt:
    """The part of a conversation that is to be saved."""

    def __init__(self, recording: Recording, invocation: int | None) -> None:
        self._recording, self.rules = recording, recording.start.rules
        self.release = list(recording.releases.values())[-1]
        entries = {each.invocation: each.entry for each in invocations(recording)}
        if invocation is not None and invocation not in entries:
            raise NotFound(f"There is no invocation {invocation}. {_choices(recording)}")
        self.entry = entries[invocation] if invocation is not None else None
        steps = list(_steps(recording))
        self._before, self.steps = _part(steps, invocation)
        self._turns = [(step.at, step.body) for step in steps if isinstance(step.body, Turn)]
        turns, actions = [turn for _, turn in self._turns], [each for step in steps for each in step.actions]
        self.said = {action.text for action in actions if action.kind == "say"}
        self.language = next((turn.language for turn in turns[::-1] if turn.language), self.rules.language)
        private = {*self.rules.sensitive, *self.rules.trusted}.union(*(turn.trusted for turn in turns))
        enums = {name for name, parameter in self.release.agent.parameters.items() if parameter.enum}
        self._placeholders = Placeholders(private - enums)
        content = [[turn.trusted, turn.parameters, turn.event and turn.event.data] for turn in turns]
        content += ([each.values, each.result and each.result.output, each.text] for each in actions)
        self._placeholders.learn(recording.hide([*content, *(turn.text for turn in turns)]))

    def clean(self, data: Any) -> Any:
        return self._placeholders.replace(self._recording.hide(data))

    def turn(self, turn: Turn) -> dict[str, Any]:
        return {
            "user": self.clean(turn.text),
            "event": turn.event and {"name": turn.event.name, "data": self.clean(turn.event.data)},
            "language": turn.language,
            "parameters": self.clean(turn.parameters),
            "trusted": self.clean(turn.trusted),
        }

    def session_before(self, turn: dict[str, Any]) -> dict[str, Any]:
        """The first turn, which also sets what the session held by then."""
        given = [step.body for step in self._before if isinstance(step.body, Turn)]
        changes = [action.values for step in self._before for action in step.actions if action.kind == "set"]
        changes += (each.parameters | each.trusted for each in given[-1:])
        values = {name: value for change in changes for name, value in change.items()}
        trusted = {*self.rules.trusted, *(name for each in given for name in each.trusted)}
        for name, value in self.clean(values).items():
            turn.setdefault("trusted" if name in trusted else "parameters", {}).setdefault(name, value)
        language = next((each.language for each in reversed(given) if each.language), "")
        return turn | {"language": turn.get("language") or language}

    def event_of(self, wait: str, at: float) -> dict[str, Any]:
        """What the playbook was told when the wait or follow-up fell due."""
        if wait not in self.rules.events:
            return {"name": wait}
        came = (turn for t, turn in self._turns[::-1] if t <= at and turn.event and turn.event.name == wait)
        return next((self.turn(turn)["event"] for turn in came), {"name": f"{wait}.timeout"})

    def draft(self, path: str, schema: str, model: type[Definition], fields: dict[str, Any]) -> Draft:
        schema = f"{'../' * path.count('/')}{SCHEMA_FOLDER}/{schema}.json"
        text = to_yaml(model.model_validate(fields), schema=schema)
        return Draft(path, text, sorted(self._placeholders.replaced))


def _steps(recording: Recording) -> Iterator[_Step]:
    trace, stack, jumped_from = Trace(), [0], 0
    bodies = [(event, body) for event in recording.events if (body := body_of(event))]
    bodies = [(event, body) for event, body in bodies if not isinstance(body, Upgrade)]
    for (event, body), (_, following) in pairwise([*bodies, bodies[-1]]):
        active = stack[-1]
        if isinstance(body, Invoked):
            active = jumped_from or active  # A routine is run by the playbook that has just ended.
            stack.append(body.invocation)
        elif isinstance(following, Invoked) and isinstance(body, Turn | TimerFired):
            active = following.invocation
        jumped_from = 0
        if isinstance(body, InvocationEnded):
            ended = stack.pop()
            jumped_from = ended if body.outcome.jump else 0
        yield _Step(body, event.at, trace.read([event]), active)


def _part(steps: list[_Step], invocation: int | None) -> tuple[list[_Step], list[_Step]]:
    """What came before the invocation or the conversation's first turn, and the bot's steps from there on."""
    first = next((at for at, step in enumerate(steps) if invocation in (None, step.active)), None)
    if first is None:
        raise BadInput(f"Invocation {invocation} has done nothing yet.")
    chosen: list[_Step] = []
    for at, step in enumerate(steps[first:], first):
        match body := step.body:
            case Command(preempts=True) | TimerFired(timer="idle"):
                break
            case Invoked() if body.invocation == invocation:
                continue
            case InvocationEnded() if body.invocation == invocation:
                chosen += steps[at : at + (2 if body.outcome.jump else 1)]  # With the routine's start.
                break
        chosen.append(step)
        if isinstance(body, Reply) and body.owner != "bot":
            break
    return steps[:first], chosen


def _choices(recording: Recording) -> str:
    listed = ", ".join(f"{each.invocation} ({each.entry.name})" for each in invocations(recording))
    return f"This conversation has: {listed or 'none'}."


def _file(name: str) -> str:
    if not _FILE_NAME.fullmatch(stem := re.sub(r"\.ya?ml$", "", name.strip())):
        raise BadInput("A name has up to 100 letters, digits, spaces, hyphens and underscores.")
    return f"{stem}.yaml"
