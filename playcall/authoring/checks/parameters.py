"""Which parameters an agent has, whether they are declared consistently, and whether each `$name` is one."""

import re
from collections.abc import Iterator, Mapping

from playcall.authoring.checks.context import CheckContext
from playcall.authoring.checks.payloads import NamedSchema
from playcall.core.expressions.values import key_in
from playcall.playbooks.definitions.flow import Route, Transition
from playcall.playbooks.definitions.handler import Response
from playcall.playbooks.definitions.parameter import Parameter
from playcall.playbooks.definitions.playbook import MENTION, Playbook
from playcall.playbooks.flows.addresses import fulfillments_in, pages_of
from playcall.playbooks.flows.context import LOCAL, session_name
from playcall.playbooks.problem import Keys, Problems, error, line_around, nearest, suggest, warning
from playcall.playbooks.release import Release

_MENTION = re.compile(rf"(?<![\w$]){MENTION.pattern}(?![\w-]*\s?[{{\[]|:\S)")
_RESERVED = {
    "inputs": {"summary": "the call that runs the playbook"},
    "outputs": {"summary": "`finish`", "state": "`finish`"},
}


def check_parameters(context: CheckContext) -> Problems:
    release = context.release
    session = release.agent.parameters
    yield from _declarations(("agent", "parameters"), session)
    for name, parameter in session.items():
        if parameter.default is not None:
            yield from _fits(("agent", "parameters", name, "default"), name, parameter, parameter.default)
    settable = session_names(release)
    if not context.unread:
        inputs = [name for playbook in release.playbooks.values() for name in playbook.inputs]
        yield from _undeclared(("agent", "instructions"), release.agent.instructions, [*settable, *inputs])
    for name, playbook in release.playbooks.items():
        for side, reserved in _RESERVED.items():
            at, declared = ("playbooks", name, side), getattr(playbook, side)
            yield from _declarations(at, declared)
            for key in declared.keys() & reserved.keys():
                message = f"`{key}` is an argument of {reserved[key]} already."
                yield error((*at, key), message, f"Rename it, for example to `order_{key}`.")
            yield from _against_session(context, at, declared)
        if not context.unread:
            yield from _mentions(release, name, playbook, settable)
    for tool, needed in context.bound.items() if context.agent_read else ():
        for name in sorted(needed):
            if not (name in session and session[name].trusted):
                message = f"`{name}` fills a bound argument, but is not a trusted session parameter."
                fix = f"Add `{name}: {{trusted: true}}` under `parameters` in agent.yaml."
                yield error(("tools", tool, "bind"), message, fix)


def _declarations(at: Keys, declared: Mapping[str, Parameter]) -> Problems:
    for name, parameter in declared.items():
        if parameter.items and parameter.type != "array":
            message = f"`{name}` has `items`, but its type is {parameter.type}."
            yield error((*at, name, "items"), message, "Add `type: array`.")
        if parameter.items and parameter.items.sensitive and not parameter.sensitive:
            message = f"`sensitive` has no effect under `items`, so `{name}` is not masked."
            yield warning((*at, name, "items", "sensitive"), message, "Move it up, beside `items`.")
        for index, choice in enumerate(parameter.enum or ()):
            yield from _fits((*at, name, "enum", index), name, parameter, choice)


def _fits(at: Keys, name: str, parameter: Parameter, value: object) -> Problems:
    for failure in NamedSchema(name, parameter.json_schema()).validator.iter_errors(value):
        message = f"This does not fit `{name}`: {failure.message}."
        yield error(at, message, "Change the value or the parameter's declaration.")


def _against_session(context: CheckContext, at: Keys, declared: Mapping[str, Parameter]) -> Problems:
    for name, parameter in declared.items():
        if (shared := context.release.agent.parameters.get(name)) is None:
            continue
        if shared.trusted and at[-1] == "outputs":
            message = f"`{name}` is a trusted session parameter, so no playbook may give it as an output."
            yield error((*at, name), message, "Rename the output.")
        elif shared.type != parameter.type and {shared.type, parameter.type} != {"integer", "number"}:
            message = f"`{name}` is of type {parameter.type} here, and of type {shared.type} in agent.yaml."
            yield warning((*at, name), message, "Give both one type, or rename one.")


def _mentions(release: Release, name: str, playbook: Playbook, settable: list[str]) -> Problems:
    known = [*playbook.inputs, *playbook.outputs, *settable]
    for reference in playbook.references:
        if callee := release.callee(reference):
            known += [*callee.inputs, *callee.outputs]
        for action in release.actions.get(reference.name, {}).values() if reference.kind == "TOOL" else ():
            known += [*action.parameters.get("properties", ()), *action.result.get("properties", ())]
    for key in ("goal", "steps"):
        yield from _undeclared(("playbooks", name, key), getattr(playbook, key), known)


def _undeclared(at: Keys, text: str, known: list[str]) -> Problems:
    for found in _MENTION.finditer(text):
        # `$USD` is money, and `$TOOL` a malformed reference.
        if (word := found[1]) not in known and (not word.isupper() or nearest(word, known)):
            fix = suggest(word, known, "Declare it as an input, an output or a session parameter.")
            quote = line_around(text, found.start())
            yield warning(at, f"No parameter is named `{word}`.", fix, quote)


def session_names(release: Release) -> list[str]:
    """The session parameters that the agent declares or sets. A client or a standard webhook may set others."""
    declared = release.agent.parameters
    handlers = (handler for playbook in release.playbooks.values() for handler in playbook.handlers)
    targets = [*(target for handler in handlers for target in _presets(handler)), *_set_by_flows(release)]
    # A target takes the spelling of a declared parameter that differs only in case.
    assigned = (key_in(declared, session_name(each)) for each in targets if not each.startswith(LOCAL))
    return list(dict.fromkeys([*declared, *assigned, *_shared_outputs(release)]))


def flow_locals(release: Release) -> list[str]:
    """Each NAME that some flow sets as `$flow.NAME`."""
    return [target.removeprefix(LOCAL) for target in _set_by_flows(release) if target.startswith(LOCAL)]


def _shared_outputs(release: Release) -> Iterator[str]:
    """The outputs that go to the session: those of routines and of the start. A task's go only to its caller."""
    for name, playbook in release.playbooks.items():
        if playbook.type == "routine" or name == release.agent.start:
            yield from playbook.outputs
    if flow := release.flows.get(release.agent.start):
        yield from flow.outputs


def _set_by_flows(release: Release) -> Iterator[str]:
    for name, flow in release.flows.items():
        yield from flow.inputs
        for page in pages_of(release, name).values():
            yield from page.form
        for _, step in fulfillments_in(release, name):
            yield from _presets(step)
            if step.tool and step.tool.result:
                yield step.tool.result
            if (webhook := release.webhooks.get(step.webhook)) and webhook.flexible:
                yield from webhook.flexible.set
            if isinstance(step, Route) and (intent := release.intents.get(step.intent)):
                yield from intent.parameters
            if isinstance(step, Transition):
                callee = release.flows.get(step.flow) or release.playbooks.get(step.playbook)
                yield from callee.outputs if callee else ()


def _presets(response: Response) -> Iterator[str]:
    """The parameters that `set` gives a value. A null unsets its parameter, so it does not count."""
    return (target for target, value in response.set.items() if value is not None)
