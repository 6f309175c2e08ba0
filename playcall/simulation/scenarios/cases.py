"""Reads the scenario files of an agent folder, and holds their names against the release."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from playcall.authoring.arguments import type_as_written
from playcall.authoring.document import Document
from playcall.authoring.findings import Finding
from playcall.authoring.layout import Layout
from playcall.authoring.validation import read_value, validate
from playcall.core.errors import DefinitionError
from playcall.core.patterns import pattern
from playcall.playbooks.definitions.flow import START_PAGE
from playcall.playbooks.definitions.scenario import FOLDER, Expectation, ExpectedAction, Scenario, ToolCall
from playcall.playbooks.problem import Keys, shorten, suggest
from playcall.playbooks.release import Release
from playcall.tools.paths import read_inside

_Use = tuple[Keys, str, str, list[str]]
"""Where a name stands, what it should name, the name, and the names that there are."""


@dataclass(frozen=True)
class Case:
    name: str
    scenario: Scenario
    release: Release
    locate: Callable[[Keys], str]
    """Says where a part of the scenario is written."""
    example: bool = False
    """Examples show events as their playbook hears them, whether or not it waited."""


def read_cases(folder: Path, release: Release) -> tuple[list[Case], list[Finding]]:
    """The scenarios that can be run, and what is wrong with the others."""
    layout, cases, findings = Layout(folder), [], []
    files = layout.named(FOLDER)
    for inner in sorted(path for path in (folder / FOLDER).glob("[!.]*") if path.is_dir()):
        files |= {
            f"{inner.name}/{name}": file for name, file in layout.named(f"{FOLDER}/{inner.name}").items()
        }
    for name, file in files.items():
        document = Document(file)
        if (scenario := _read(folder, document, release)) and not document.findings:
            cases.append(Case(name, scenario, release, _locator(folder, document)))
        findings += sorted(document.findings, key=lambda finding: finding.line)
    return cases, layout.findings + findings


def _locator(folder: Path, document: Document) -> Callable[[Keys], str]:
    return lambda keys: f"{folder / document.file}:{document.line_of(keys)}"


def _read(folder: Path, document: Document, release: Release) -> Scenario | None:
    try:
        document.parse(read_inside(folder, document.file, ()))
    except (DefinitionError, OSError) as error:
        document.report(1, f"It cannot be read: {error.strerror if isinstance(error, OSError) else error}")
    if (value := read_value(document, Scenario)) is None:
        return None
    scenario: Scenario | None = validate(document, Scenario, value)
    if scenario is None:
        return None
    for keys, call in _tool_calls(scenario):
        if action := release.action(call.name, call.action):
            type_as_written(call.input, document.find((*keys, "input")), action.parameters)
    # A misspelt name under `never` would otherwise pass for ever.
    for keys, what, name, known in _uses(scenario, release):
        if name and name not in known:
            document.report(
                document.line_of(keys), f"There is no {what} `{shorten(name)}`.", suggest(name, known)
            )
    for index, turn in enumerate(scenario.turns):
        try:
            pattern(turn.expect.reply.matches if turn.expect.reply else "")
        except ValueError as error:
            document.report(document.line_of(("turns", index, "expect", "reply", "matches")), f"{error}.")
    return scenario


def _tool_calls(scenario: Scenario) -> Iterator[tuple[Keys, ToolCall]]:
    yield from ((("tools", index), mock) for index, mock in enumerate(scenario.tools))
    lists: list[tuple[Keys, list[ExpectedAction]]] = [(("actions",), scenario.actions)]
    for index, turn in enumerate(scenario.turns):
        at = ("turns", index, "expect")
        lists += [((*at, "actions"), turn.expect.actions), ((*at, "never"), turn.expect.never)]
    for keys, actions in lists:
        yield from (((*keys, index, "tool"), each.tool) for index, each in enumerate(actions) if each.tool)


def _uses(scenario: Scenario, release: Release) -> Iterator[_Use]:
    callees = [*release.playbooks, *release.flows]
    yield ("start",), "playbook or flow", scenario.start, callees
    for index, mock in enumerate(scenario.tools):
        yield from _tool_uses(("tools", index), mock, release)
    for index, run in enumerate(scenario.playbooks):
        yield ("playbooks", index), "playbook or flow", run.name, callees
    for index, action in enumerate(scenario.actions):
        yield from _action_uses(("actions", index), action, release)
    for index, turn in enumerate(scenario.turns):
        yield from _expected_uses(("turns", index, "expect"), turn.expect, release)


def _expected_uses(at: Keys, expect: Expectation, release: Release) -> Iterator[_Use]:
    yield (*at, "playbook"), "playbook", expect.playbook, list(release.playbooks)
    yield (*at, "flow"), "flow", expect.flow, list(release.flows)
    yield (*at, "intent"), "intent", expect.intent, list(release.intents)
    pages = [page for flow in release.flows.values() for page in flow.pages]
    yield (*at, "page"), "page", expect.page, [START_PAGE, *pages]
    for key, actions in ("actions", expect.actions), ("never", expect.never):
        for index, action in enumerate(actions):
            yield from _action_uses((*at, key, index), action, release)


def _action_uses(at: Keys, action: ExpectedAction, release: Release) -> Iterator[_Use]:
    waits = [name for playbook in release.playbooks.values() for name in playbook.waits]
    follow_ups = [name for playbook in release.playbooks.values() for name in playbook.follow_ups]
    if action.tool:
        yield from _tool_uses((*at, "tool"), action.tool, release)
    elif action.playbook:
        yield at, "playbook", action.playbook.name, list(release.playbooks)
    elif action.flow:
        yield at, "flow", action.flow.name, list(release.flows)
    elif action.finish:
        yield at, "playbook or flow", action.finish.name, [*release.playbooks, *release.flows]
    yield at, "wait", action.wait or "", waits
    yield at, "follow-up", action.schedule or "", follow_ups
    yield at, "wait or follow-up", action.cancel or "", waits + follow_ups


def _tool_uses(at: Keys, call: ToolCall, release: Release) -> Iterator[_Use]:
    yield (*at, "name"), "tool", call.name, list(release.actions)
    if (actions := release.actions.get(call.name)) is None:
        return
    yield (*at, "action"), f"action of {call.name} named", call.action, list(actions)
    schemas = [action.parameters for name, action in actions.items() if call.action in ("", name)]
    if schemas and all(schema.get("additionalProperties") is False for schema in schemas):
        known = [name for schema in schemas for name in schema.get("properties", {})]
        yield from (((*at, "input", name), "argument", name, known) for name in call.input)
