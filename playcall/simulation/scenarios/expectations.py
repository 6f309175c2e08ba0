"""Compares what a turn did with what its scenario expects."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from playcall.audit.replay.trace import TracedAction
from playcall.core import patterns
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.scenario import Expectation, ExpectedAction, ExpectedReply, ToolCall
from playcall.playbooks.problem import Keys

ACTIONS = tuple(ExpectedAction.model_fields)
"""The kinds of action that a scenario can name."""

Miss = tuple[Keys, str]


@dataclass(frozen=True, kw_only=True)
class Observed:
    actions: list[TracedAction]
    listed: set[int]
    """The positions of those that the whole scenario expects."""
    said: list[str]
    state: State
    active: str
    """The playbook or flow that the conversation is in."""
    page: str
    intents: list[str]
    parameters: dict[str, Any]


def fits(wanted: Any, found: Any) -> bool:
    """Mappings may have further keys. A number that was written without quotes also fits its text."""
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(fits(value, found.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(found, list) and len(wanted) == len(found) and all(map(fits, wanted, found))
    if isinstance(wanted, bool) or isinstance(found, bool):
        return wanted is found
    return bool(wanted == found or (isinstance(wanted, int | float) and str(wanted) == found))


def _pattern_of(action: ExpectedAction | ToolCall) -> TracedAction:
    """An action whose empty parts stand for anything."""
    if call := action if isinstance(action, ToolCall) else action.tool:
        return TracedAction("tool", call.name, call.action, call.input)
    assert isinstance(action, ExpectedAction)
    kind = next(kind for kind in ACTIONS if getattr(action, kind) is not None)
    if run := action.playbook or action.flow:
        return TracedAction(kind, run.name, values=run.inputs)
    if end := action.finish:
        return TracedAction(kind, end.name, end.state.value, end.outputs)
    return TracedAction(kind, getattr(action, kind))


def matches(expected: ExpectedAction | ToolCall, action: TracedAction) -> bool:
    pattern = _pattern_of(expected)
    named = pattern.name in ("", action.name) and pattern.detail in ("", action.detail)
    return pattern.kind == action.kind and named and fits(pattern.values, action.values)


def misses(expect: Expectation, observed: Observed) -> Iterator[Miss]:
    yield from _action_misses(expect, observed)
    if expect.reply:
        yield from _reply_misses(expect.reply, observed.said)
    for key in ("state", "playbook", "flow", "page"):
        found = {"state": observed.state, "page": observed.page}.get(key, observed.active)
        if (wanted := getattr(expect, key)) and wanted != found:
            yield (key,), f"Expected the {key} to be {wanted}, but it is {found or 'none'}."
    if expect.intent and expect.intent not in observed.intents:
        heard = ", ".join(observed.intents) or "none"
        yield ("intent",), f"Expected the intent {expect.intent}, but heard {heard}."
    for name, wanted in expect.parameters.items():
        if not fits(wanted, value := observed.parameters.get(name)):
            yield ("parameters", name), f"Expected {name} to be {_json(wanted)}, but it is {_json(value)}."


def find_actions(wanted: list[ExpectedAction], done: list[TracedAction]) -> tuple[set[int], list[Miss]]:
    """The positions of the wanted actions among those done, and the ones that are missing or out of order."""
    expected: set[int] = set()
    missed: list[Miss] = []
    start = 0
    for index, each in enumerate(wanted):
        found = [at for at, action in enumerate(done) if at not in expected and matches(each, action)]
        if later := [at for at in found if at >= start]:
            start = later[0] + 1
        else:
            why = "came too early" if found else "did not happen"
            missed.append((("actions", index), f"Expected {_pattern_of(each)}, which {why}."))
        expected.update((later or found)[:1])
    return expected, missed


def _action_misses(expect: Expectation, observed: Observed) -> Iterator[Miss]:
    expected, missed = find_actions(expect.actions, observed.actions)
    yield from missed
    for at, action in enumerate(observed.actions):
        if forbidden := [index for index, each in enumerate(expect.never) if matches(each, action)]:
            yield ("never", forbidden[0]), f"This must never happen here: {action}."
        elif at in expected or at in observed.listed:
            continue
        elif expect.exactly:
            yield ("actions",), f"Unexpected action: {action}."
        # A flow calls its webhooks by rule, not by a model's choice.
        elif action.write and not action.name.startswith("webhooks/"):
            yield ("actions",), f"A write that the turn's actions do not list: {action}."


def _reply_misses(reply: ExpectedReply, said: Sequence[str]) -> Iterator[Miss]:
    text = " ".join(" ".join(said).split())
    whole = _folded(text)
    for part in _listed(reply.contains):
        if _folded(part) not in whole:
            yield ("reply", "contains"), f"Expected the reply to contain {_json(part)}."
    for part in _listed(reply.lacks):
        if _folded(part) in whole:
            yield ("reply", "lacks"), f"Expected the reply to lack {_json(part)}."
    if reply.matches and not patterns.pattern(reply.matches, any_case=True).search(text):
        yield ("reply", "matches"), f"Expected the reply to match {reply.matches}."
    if reply.equals is not None and _folded(" ".join(_listed(reply.equals))) != whole:
        yield ("reply", "equals"), f"Expected the reply to be {_json(reply.equals)}."


def _listed(texts: str | list[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else texts


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").casefold().split())


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
