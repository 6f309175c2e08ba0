"""A guard that names nothing, or sits on a read, would silently protect nothing."""

import re
from collections.abc import Iterator

from playcall.playbooks.checks.problem import Keys, Problem, suggest
from playcall.playbooks.checks.subject import Subject
from playcall.playbooks.definitions.guards import Approval, Guards
from playcall.playbooks.errors import DefinitionError
from playcall.playbooks.flows.webhooks import WEBHOOK_TOOL
from playcall.playbooks.guards import PLACEHOLDER, guards_of
from playcall.playbooks.languages import in_language
from playcall.playbooks.release import Action


def check_guards(subject: Subject) -> Iterator[Problem]:
    release = subject.release
    for action in (action for actions in release.actions.values() for action in actions.values()):
        if guards := guards_of(release, action):
            if action.tool.startswith(WEBHOOK_TOOL):
                at: Keys = ("webhooks", action.tool.removeprefix(WEBHOOK_TOOL))
            else:
                at = ("tools", action.tool, *(("actions", action.name) if action.runner == "worker" else ()))
            yield from _check(subject, action, guards, (*at, "guards"))


def _check(subject: Subject, action: Action, guards: Guards, at: Keys) -> Iterator[Problem]:
    if action.effect != "write":
        yield Problem(
            "error", at, f"`{action.name}` is a read, and guards are for writes.", "Set `read_only: false`."
        )
    questions = [guards.confirm] if isinstance(guards.confirm, str) else guards.confirm.values()
    named = {
        "grounded": guards.grounded,
        "once_per": guards.once_per,
        "confirm": [name for question in questions for name in PLACEHOLDER.findall(question)],
    }
    for key, paths in named.items():
        yield from _unknown(action, paths, (*at, key))
    if guards.confirm and not in_language(guards.confirm, language := subject.release.agent.language):
        yield Problem(
            "error", (*at, "confirm"), f"There is no question in `{language}`, the agent's language."
        )
    yield from _condition(subject, action, guards.require, (*at, "require"))
    if isinstance(approval := guards.approve, Approval):
        yield from _condition(subject, action, approval.when, (*at, "approve", "when"))
        if approval.queue not in ("", "default", *(queues := subject.names("queues"))):
            mend = suggest(approval.queue, queues, f"Add queues/{approval.queue}.yaml.")
            yield Problem("error", (*at, "approve", "queue"), f"There is no queue `{approval.queue}`.", mend)


def _unknown(action: Action, paths: list[str], at: Keys) -> Iterator[Problem]:
    if known := action.parameters.get("properties"):
        for path in paths:
            if path not in known and path.partition(".")[0] not in known:
                yield Problem("error", at, f"`{action.name}` has no argument `{path}`.", suggest(path, known))


def _condition(subject: Subject, action: Action, source: str, at: Keys) -> Iterator[Problem]:
    if not source:
        return
    from playcall.playbooks.expressions.syntax import parse

    try:
        yield from _unknown(action, sorted(parse(source).names), at)
    except DefinitionError as error:
        yield Problem.of(error, "error", at)
    declared = subject.release.agent.parameters
    for name in re.findall(r"\$session\.params\.([\w-]+)", source):
        if subject.agent_read and not (name in declared and declared[name].trusted):
            mend = f"Declare `{name}` with `trusted: true` in agent.yaml."
            yield Problem("error", at, f"A guard cannot rest on `{name}`, which a customer could set.", mend)
