"""Which `$` references can have a value in a flow and in a handler. Any other is null there, every time."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from playcall.authoring.checks.session import flow_locals
from playcall.authoring.checks.subject import Subject
from playcall.core.expressions.syntax import Constant, Expression, ExpressionError, Lookup, parse
from playcall.core.expressions.templates import lookups_in
from playcall.core.expressions.values import key_in
from playcall.playbooks.definitions.handler import Handler
from playcall.playbooks.definitions.playbook import MENTION
from playcall.playbooks.flows.context import LOCAL
from playcall.playbooks.problem import Keys, Problem, Severity, suggest

_IN_HANDLERS = "Only a playbook's handlers have it. Keep the value in a session parameter, and read that."
_IN_FLOWS = "Only flows have it. A form's fields and an intent's parameters are in `$session.params` too."
_ELSEWHERE = {
    **dict.fromkeys(("playbook", "last-action", "last-agent-utterance"), _IN_HANDLERS),
    **dict.fromkeys(("page", "intent"), _IN_FLOWS),
    "next-action": "Only a handler with `trigger: before_action` has it.",
}


class _Open(dict[str, Any]):
    """Keys that depend on the agent's other files, or of which Dialogflow has more. A miss is only a warning."""


_EVERYWHERE: dict[str, Any] = {
    "session": {"params": None},
    "request": _Open.fromkeys(("session-id", "language", "user-utterance", "payload")),
    "last-user-utterance": {},
}


class Visible(NamedTuple):
    where: str
    tree: Mapping[str, Any]
    """The keys at each step of a reference. Below None there may be anything."""


def visible_in_flows(subject: Subject) -> Visible:
    """For all flows alike, since they share route groups and webhooks."""
    release = subject.release
    pages = (page for flow in release.flows.values() for page in (flow, *flow.pages.values()))
    fields = [name for page in pages for name in page.form]
    mentioned = [name for intent in release.intents.values() for name in intent.parameters]
    own = {
        "flow": _names(subject, flow_locals(release)),
        "page": {"params": _names(subject, ["status", *fields])},
        "intent": {"name": None, "params": _names(subject, mentioned + fields)},
    }
    return Visible("a flow", _EVERYWHERE | own)


def visible_in_handler(subject: Subject, name: str, handler: Handler) -> Visible:
    release, playbook = subject.release, subject.release.playbooks[name]
    mentioned = MENTION.findall(f"{release.agent.instructions}\n{playbook.goal}\n{playbook.steps}")
    # In handlers, a `$flow.NAME` lasts only while those for one occasion run.
    targets = (key for each in playbook.handlers if each.occasion == handler.occasion for key in each.set)
    own: dict[str, Any] = {
        "flow": _names(subject, [key.removeprefix(LOCAL) for key in targets if key.startswith(LOCAL)]),
        "playbook": {"name": None, "input": _names(subject, [*playbook.inputs, *mentioned])},
        "last-action": dict.fromkeys(("name", "input", "output", "status")),
        "last-agent-utterance": {},
    }
    if handler.trigger == "before_action":
        own["next-action"] = dict.fromkeys(("name", "input"))
    return Visible("this handler", _EVERYWHERE | own)


def _names(subject: Subject, names: list[str]) -> Mapping[str, Any] | None:
    """A file that could not be read may hold further names."""
    return None if subject.unread else _Open.fromkeys(names)


def unseen_in_condition(visible: Visible, at: Keys, source: str) -> Iterator[Problem]:
    try:
        expression = parse(source)
    except ExpressionError:
        return  # The check of its syntax reports it.
    for lookup in expression.lookups:
        yield from _unseen(visible, at, lookup, "error")
    yield from quoted_references(at, expression, "warning")


def unseen_in_templates(visible: Visible, at: Keys, value: Any) -> Iterator[Problem]:
    """Warnings, since a text goes out without the value, and a call without the argument."""
    for lookup in lookups_in(value):
        yield from _unseen(visible, at, lookup, "warning")


def quoted_references(at: Keys, expression: Expression, severity: Severity) -> Iterator[Problem]:
    texts = [node.value for node in expression.nodes if isinstance(node, Constant)]
    for lookup in lookups_in(texts):
        if not lookup.bare:
            message = f"`{lookup.text}` is in quotes, so it is plain text and has no value."
            yield Problem(severity, at, message, "Delete the quotes.")


def _unseen(visible: Visible, at: Keys, lookup: Lookup, severity: Severity) -> Iterator[Problem]:
    known: Mapping[str, Any] | None = None if lookup.bare else visible.tree
    for depth, step in enumerate(map(str, lookup.path)):
        if known is None:
            return
        if key_in(known, step) not in known:
            if depth == 0:
                mend = _ELSEWHERE[step]
            elif lookup.path[0] == "session":
                mend = f"A session parameter is `$session.params.{lookup.path[-1]}`."
            else:
                mend = suggest(step, known) or "A session parameter is `$session.params.NAME`."
            message = f"`{lookup.text}` never has a value in {visible.where}."
            yield Problem("warning" if isinstance(known, _Open) else severity, at, message, mend)
            return
        known = known[key_in(known, step)]
