"""Checks conditions and templates: their syntax, and that each `$` reference can have a value where it is."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from playcall.authoring.checks.context import CheckContext, check_syntax
from playcall.authoring.checks.parameters import flow_locals
from playcall.core.errors import DefinitionError
from playcall.core.expressions.syntax import Constant, Expression, Lookup, Node, Operation, parse
from playcall.core.expressions.templates import lookups_in, parts_of
from playcall.core.expressions.values import key_in
from playcall.playbooks.definitions.handler import Handler
from playcall.playbooks.definitions.playbook import MENTION
from playcall.playbooks.flows.addresses import pages_of
from playcall.playbooks.flows.context import LOCAL
from playcall.playbooks.problem import Keys, Problem, Problems, Severity, error, suggest
from playcall.playbooks.tree import find_all

_IN_HANDLERS = "Only a playbook's handlers have it. Keep the value in a session parameter, and read that."
_IN_FLOWS = "Only flows have it. A form's fields and an intent's parameters are in `$session.params` too."
_ELSEWHERE = {
    **dict.fromkeys(("playbook", "last-action", "last-agent-utterance"), _IN_HANDLERS),
    **dict.fromkeys(("page", "intent"), _IN_FLOWS),
    "next-action": "Only a handler with `trigger: before_action` has it.",
}


class _OpenKeys(dict[str, Any]):
    """A list of keys that may be incomplete, so that an unknown key is a warning and not an error."""


_EVERYWHERE: dict[str, Any] = {
    "session": {"params": None},
    "request": _OpenKeys.fromkeys(("session-id", "language", "user-utterance", "payload")),
    "last-user-utterance": {},
}


class ReferenceScope(NamedTuple):
    """The `$` references that can have a value in some place. The default allows any."""

    where: str = ""
    tree: Mapping[str, Any] | None = None
    """The keys that are known at each step of a reference. None stands for any keys."""

    def check_condition(self, at: Keys, source: str) -> Problems:
        try:
            expression = parse(source)
        except DefinitionError as failure:
            yield Problem.of(failure, "error", at)
            return
        for word in _bare_subjects(expression.root):
            fix = f"A session parameter is `$session.params.{word}`."
            yield error(at, f"`{word}` is plain text here, so the condition never changes.", fix)
        for lookup in expression.lookups:
            yield from self._check_lookup(at, lookup, "error")
        yield from quoted_references(at, expression, "warning")

    def check_templates(self, at: Keys, value: Any) -> Problems:
        """Checks every string in a value. A reference with no value is only a warning, since it is left out."""
        for _, text in find_all(str, value):
            yield from check_syntax(at, parts_of, text)
        for lookup in lookups_in(value):
            yield from self._check_lookup(at, lookup, "warning")

    def _check_lookup(self, at: Keys, lookup: Lookup, severity: Severity) -> Problems:
        known = None if lookup.bare else self.tree
        for depth, step in enumerate(map(str, lookup.path)):
            if known is None:
                return
            if key_in(known, step) not in known:
                if depth == 0:
                    fix = _ELSEWHERE[step]
                elif lookup.path[0] == "session":
                    fix = f"A session parameter is `$session.params.{lookup.path[-1]}`."
                else:
                    fix = suggest(step, known) or "A session parameter is `$session.params.NAME`."
                message = f"`{lookup.text}` never has a value in {self.where}."
                yield Problem("warning" if isinstance(known, _OpenKeys) else severity, at, message, fix)
                return
            known = known[key_in(known, step)]


def flow_scope(context: CheckContext) -> ReferenceScope:
    """One scope serves all flows, since they share route groups and webhooks."""
    release = context.release
    pages = (page for flow in release.flows for page in pages_of(release, flow).values())
    fields = [name for page in pages for name in page.form]
    mentioned = [name for intent in release.intents.values() for name in intent.parameters]
    own = {
        "flow": _names(context, flow_locals(release)),
        "page": {"params": _names(context, ["status", *fields])},
        "intent": {"name": None, "params": _names(context, mentioned + fields)},
    }
    return ReferenceScope("a flow", _EVERYWHERE | own)


def handler_scope(context: CheckContext, name: str, handler: Handler) -> ReferenceScope:
    release, playbook = context.release, context.release.playbooks[name]
    mentioned = MENTION.findall(f"{release.agent.instructions}\n{playbook.goal}\n{playbook.steps}")
    # In handlers, a `$flow.NAME` lasts only while the handlers of one trigger or event run.
    targets = (key for each in playbook.handlers if each.occasion == handler.occasion for key in each.set)
    own: dict[str, Any] = {
        "flow": _names(context, [key.removeprefix(LOCAL) for key in targets if key.startswith(LOCAL)]),
        "playbook": {"name": None, "input": _names(context, [*playbook.inputs, *mentioned])},
        "last-action": dict.fromkeys(("name", "input", "output", "status")),
        "last-agent-utterance": {},
    }
    if handler.trigger == "before_action":
        own["next-action"] = dict.fromkeys(("name", "input"))
    return ReferenceScope("this handler", _EVERYWHERE | own)


def _names(context: CheckContext, names: list[str]) -> Mapping[str, Any] | None:
    """Any name passes while a file is unreadable, since that file may define it."""
    return None if context.unread else _OpenKeys.fromkeys(names)


def _bare_subjects(node: Node) -> Iterator[str]:
    """Words without a `$` that are tested, or compared with nothing that varies."""
    if isinstance(node, Lookup) and node.bare:
        yield node.text
    elif isinstance(node, Operation) and node.operator in ("all", "any", "negation"):
        for operand in node.operands:
            yield from _bare_subjects(operand)
    elif isinstance(node, Operation) and not node.operator[0].isalpha():
        fixed = (isinstance(each, Constant) or getattr(each, "bare", False) for each in node.operands)
        yield from _bare_subjects(node.operands[0]) if all(fixed) else ()


def quoted_references(at: Keys, expression: Expression, severity: Severity) -> Problems:
    texts = [node.value for node in expression.nodes if isinstance(node, Constant)]
    for lookup in lookups_in(texts):
        if not lookup.bare:
            message = f"`{lookup.text}` is in quotes, so it is plain text and has no value."
            yield Problem(severity, at, message, "Delete the quotes.")
