"""Reads the scenario files of an agent folder, and checks the names in them against the release."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from playcall.authoring.argument_types import type_as_written
from playcall.authoring.findings import Finding
from playcall.authoring.layout import FolderLayout
from playcall.authoring.validation import read_value, validate
from playcall.authoring.yaml_reader import YamlDocument
from playcall.core.errors import DefinitionError
from playcall.core.patterns import pattern
from playcall.playbooks.definitions.flow import START_PAGE
from playcall.playbooks.definitions.scenario import FOLDER, ExpectedAction, Scenario, ToolCall
from playcall.playbooks.problem import Keys, shorten, suggest
from playcall.playbooks.release import Release
from playcall.tools.paths import read_inside

_Use = tuple[Keys, str, str, list[str]]
"""A name's place in the file, the kind of thing that it names, the name, and the valid names."""


@dataclass(frozen=True)
class Case:
    name: str
    scenario: Scenario
    release: Release
    locate: Callable[[Keys], str]
    """Says where a part of the scenario is written."""
    example: bool = False
    """It was made from an example, so events reach the playbook whether or not it waits, and guards are off."""


def read_cases(folder: Path, release: Release) -> tuple[list[Case], list[Finding]]:
    """The scenarios that can be run, and what is wrong with the others."""
    layout, cases, findings = FolderLayout(folder), [], []
    files = layout.named(FOLDER)
    for inner in sorted(path for path in (folder / FOLDER).glob("[!.]*") if path.is_dir()):
        for name, file in layout.named(f"{FOLDER}/{inner.name}").items():
            files[f"{inner.name}/{name}"] = file
    for name, file in files.items():
        document = YamlDocument(file)
        if (scenario := _read(folder, document, release)) and not document.findings:
            cases.append(Case(name, scenario, release, _locator(folder, document)))
        findings += sorted(document.findings, key=lambda finding: finding.line)
    return cases, layout.findings + findings


def _locator(folder: Path, document: YamlDocument) -> Callable[[Keys], str]:
    return lambda keys: f"{folder / document.file}:{document.line_of(keys)}"


def _read(folder: Path, document: YamlDocument, release: Release) -> Scenario | None:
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
            problem = f"There is no {what} `{shorten(name)}`."
            document.report(document.line_of(keys), problem, suggest(name, known))
    for index, turn in enumerate(scenario.turns):
        try:
            pattern(turn.expect.reply.matches if turn.expect.reply else "")
        except ValueError as error:
            document.report(document.line_of(("turns", index, "expect", "reply", "matches")), f"{error}.")
    return scenario


def _tool_calls(scenario: Scenario) -> Iterator[tuple[Keys, ToolCall]]:
    yield from ((("tools", index), mock) for index, mock in enumerate(scenario.tools))
    yield from (((*keys, "tool"), each.tool) for keys, each in _expected_actions(scenario) if each.tool)


def _expected_actions(scenario: Scenario) -> Iterator[tuple[Keys, ExpectedAction]]:
    yield from ((("actions", at), action) for at, action in enumerate(scenario.actions))
    for index, turn in enumerate(scenario.turns):
        for key, actions in ("actions", turn.expect.actions), ("never", turn.expect.never):
            yield from ((("turns", index, "expect", key, at), action) for at, action in enumerate(actions))


def _uses(scenario: Scenario, release: Release) -> Iterator[_Use]:
    callees = [*release.playbooks, *release.flows]
    yield ("start",), "playbook or flow", scenario.start, callees
    for index, run in enumerate(scenario.playbooks):
        yield ("playbooks", index), "playbook or flow", run.name, callees
    for keys, call in _tool_calls(scenario):
        yield from _tool_uses(keys, call, release)
    for keys, action in _expected_actions(scenario):
        yield from _action_uses(keys, action, release)
    pages = [START_PAGE, *(page for flow in release.flows.values() for page in flow.pages)]
    known: dict[str, Iterable[str]]
    known = {"playbook": release.playbooks, "flow": release.flows, "intent": release.intents, "page": pages}
    for index, turn in enumerate(scenario.turns):
        for key, names in known.items():
            yield ("turns", index, "expect", key), key, getattr(turn.expect, key), list(names)


def _action_uses(at: Keys, action: ExpectedAction, release: Release) -> Iterator[_Use]:
    waits = [name for playbook in release.playbooks.values() for name in playbook.waits]
    follow_ups = [name for playbook in release.playbooks.values() for name in playbook.follow_ups]
    if action.playbook:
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
