"""Finds guards that would protect nothing or refuse every call: those on a read, or with names that cannot resolve."""

from collections.abc import Iterator

from playcall.authoring.checks.arguments import Arguments
from playcall.authoring.checks.context import CheckContext
from playcall.authoring.checks.expressions import quoted_references
from playcall.core.expressions.syntax import Constant, ExpressionError, Lookup, Operation, parse
from playcall.core.expressions.templates import lookups_in
from playcall.core.languages import in_language
from playcall.playbooks.definitions.guards import Approval, Guards
from playcall.playbooks.guards import PLACEHOLDER
from playcall.playbooks.problem import Keys, Problem, suggest
from playcall.playbooks.release import WEBHOOK_TOOL, Action

_SEES = "A guard sees only the call's arguments, by name, and trusted parameters, as `$session.params.NAME`."
_NO_CLOCK = (
    "A guard has no clock. Have the client send the date as a trusted parameter, and compare with that."
)
_UNAVAILABLE = {
    **dict.fromkeys(("NOW", "IS_PAST_DATE", "IS_FUTURE_DATE"), _NO_CLOCK),
    "RAND": "In a guard it gives the same number for every call. Delete it.",
}


def check_guards(context: CheckContext) -> Iterator[Problem]:
    release = context.release
    for action in (action for actions in release.actions.values() for action in actions.values()):
        if guards := action.guards:
            if action.tool.startswith(WEBHOOK_TOOL):
                at: Keys = ("webhooks", action.tool.removeprefix(WEBHOOK_TOOL))
            else:
                at = ("tools", action.tool, *(("actions", action.name) if action.runner == "worker" else ()))
            yield from _check(context, action, guards, (*at, "guards"))


def _check(context: CheckContext, action: Action, guards: Guards, at: Keys) -> Iterator[Problem]:
    if action.effect != "write":
        yield Problem(
            "error", at, f"`{action.name}` is a read, and guards are for writes.", "Set `read_only: false`."
        )
    arguments = Arguments(context.release, action)
    for key, names in ("grounded", guards.grounded), ("once_per", guards.once_per):
        for name in names:
            yield from arguments.check_name((*at, key), name)
    yield from _questions(context, arguments, guards.confirm, (*at, "confirm"))
    yield from _condition(context, arguments, guards.require, (*at, "require"))
    if isinstance(approval := guards.approve, Approval):
        yield from _condition(context, arguments, approval.when, (*at, "approve", "when"))
        if approval.queue not in ("", "default", *(queues := context.names("queues"))):
            mend = suggest(approval.queue, queues, f"Add queues/{approval.queue}.yaml.")
            yield Problem("error", (*at, "approve", "queue"), f"There is no queue `{approval.queue}`.", mend)


def _questions(
    context: CheckContext, arguments: Arguments, confirm: str | dict[str, str], at: Keys
) -> Iterator[Problem]:
    if confirm and not in_language(confirm, language := context.release.agent.language):
        yield Problem("error", at, f"There is no question in `{language}`, the agent's language.")
    for question in [confirm] if isinstance(confirm, str) else confirm.values():
        if question.lower() in ("true", "false", "yes", "no"):
            message = f"`confirm` is a question, so the customer would be asked “{question}”."
            yield Problem("error", at, message, "Write the question, or delete the key.")
        for name in PLACEHOLDER.findall(question):
            yield from arguments.check_name(at, name)
        for lookup in lookups_in(PLACEHOLDER.sub("", question)):
            message = f"The customer would read `{lookup.text}` as it is written."
            yield Problem("error", at, message, "A question can show only arguments, as in `{amount}`.")


def _condition(context: CheckContext, arguments: Arguments, source: str, at: Keys) -> Iterator[Problem]:
    if not source:
        return
    try:
        expression = parse(source)
    except ExpressionError as error:
        yield Problem.of(error, "error", at)
        return
    if isinstance(expression.root, Constant) and not isinstance(expression.root.value, bool):
        mend = "Write a comparison, such as `amount <= 200`, with quotes only around text."
        yield Problem("error", at, f"`{source}` is a value, and is never true or false.", mend)
        return
    yield from quoted_references(at, expression, "error")
    for node in expression.nodes:
        if isinstance(node, Operation) and node.operator in _UNAVAILABLE:
            message = f"A guard cannot call `$sys.func.{node.operator}`."
            yield Problem("error", at, message, _UNAVAILABLE[node.operator])
        elif isinstance(node, Lookup) and node.bare:
            yield from arguments.check_path(at, node.text, node.path, "If it is text, put it in quotes.")
        elif isinstance(node, Lookup):
            yield from _reference(context, node, at)


def _reference(context: CheckContext, lookup: Lookup, at: Keys) -> Iterator[Problem]:
    if lookup.path[:2] != ("session", "params"):
        mend = _SEES
        if lookup.path[0] == "last-action":
            mend += " Have the tool itself check what it depends on, or test it in a `before_action` handler."
        yield Problem("error", at, f"A guard can never see `{lookup.text}`.", mend)
    elif len(lookup.path) > 2 and context.agent_read:
        parameter = context.release.agent.parameters.get(name := str(lookup.path[2]))
        if not (parameter and parameter.trusted):
            mend = f"Declare `{name}` with `trusted: true` in agent.yaml."
            yield Problem("error", at, f"A guard cannot rest on `{name}`, which a customer could set.", mend)
