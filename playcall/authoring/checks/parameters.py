"""Parameters of the session and of playbooks, and the `$name` mentions of them."""

import re
from collections.abc import Iterator, Mapping

from playcall.authoring.checks.payloads import Contract
from playcall.authoring.checks.session import session_names
from playcall.authoring.checks.subject import Subject
from playcall.playbooks.definitions.parameter import Parameter
from playcall.playbooks.definitions.playbook import MENTION, Playbook
from playcall.playbooks.problem import Keys, Problem, line_around, nearest, suggest
from playcall.playbooks.release import Release

_MENTION = re.compile(rf"(?<![\w$]){MENTION.pattern}(?![\w-]*\s?[{{\[]|:\S)")
_RESERVED = {
    "inputs": {"summary": "the call that runs the playbook"},
    "outputs": {"summary": "`finish`", "state": "`finish`"},
}


def check_parameters(subject: Subject) -> Iterator[Problem]:
    release = subject.release
    session = release.agent.parameters
    yield from _declarations(("agent", "parameters"), session)
    for name, parameter in session.items():
        if parameter.default is not None:
            yield from _fits(("agent", "parameters", name, "default"), name, parameter, parameter.default)
    settable = session_names(release)
    if not subject.unread:
        inputs = [name for playbook in release.playbooks.values() for name in playbook.inputs]
        yield from _undeclared(("agent", "instructions"), release.agent.instructions, [*settable, *inputs])
    for name, playbook in release.playbooks.items():
        for side, reserved in _RESERVED.items():
            at, declared = ("playbooks", name, side), getattr(playbook, side)
            yield from _declarations(at, declared)
            for key in declared.keys() & reserved.keys():
                message = f"`{key}` is an argument of {reserved[key]} already."
                yield Problem("error", (*at, key), message, f"Rename it, for example to `order_{key}`.")
            yield from _against_session(subject, at, declared)
        if not subject.unread:
            yield from _mentions(release, name, playbook, settable)
    for tool, needed in subject.bound.items() if subject.agent_read else ():
        for name in sorted(needed):
            if not (name in session and session[name].trusted):
                message = f"`{name}` fills a bound argument, but is not a trusted session parameter."
                mend = f"Add `{name}: {{trusted: true}}` under `parameters` in agent.yaml."
                yield Problem("error", ("tools", tool, "bind"), message, mend)


def _declarations(at: Keys, declared: Mapping[str, Parameter]) -> Iterator[Problem]:
    for name, parameter in declared.items():
        if parameter.items and parameter.type != "array":
            message = f"`{name}` has `items`, but its type is {parameter.type}."
            yield Problem("error", (*at, name, "items"), message, "Add `type: array`.")
        if parameter.items and parameter.items.sensitive and not parameter.sensitive:
            message = f"`sensitive` has no effect under `items`, so `{name}` is not masked."
            yield Problem(
                "warning", (*at, name, "items", "sensitive"), message, "Move it up, beside `items`."
            )
        for index, choice in enumerate(parameter.enum or ()):
            yield from _fits((*at, name, "enum", index), name, parameter, choice)


def _fits(at: Keys, name: str, parameter: Parameter, value: object) -> Iterator[Problem]:
    for error in Contract(name, parameter.json_schema()).validator.iter_errors(value):
        message = f"This does not fit `{name}`: {error.message}."
        yield Problem("error", at, message, "Change the value or the parameter's declaration.")


def _against_session(subject: Subject, at: Keys, declared: Mapping[str, Parameter]) -> Iterator[Problem]:
    for name, parameter in declared.items():
        if (shared := subject.release.agent.parameters.get(name)) is None:
            continue
        if shared.trusted and at[-1] == "outputs":
            message = f"`{name}` is a trusted session parameter, so no playbook may give it as an output."
            yield Problem("error", (*at, name), message, "Rename the output.")
        elif shared.type != parameter.type and {shared.type, parameter.type} != {"integer", "number"}:
            message = f"`{name}` is of type {parameter.type} here, and of type {shared.type} in agent.yaml."
            yield Problem("warning", (*at, name), message, "Give both one type, or rename one.")


def _mentions(release: Release, name: str, playbook: Playbook, settable: list[str]) -> Iterator[Problem]:
    known = [*playbook.inputs, *playbook.outputs, *settable]
    for reference in playbook.references:
        if callee := release.callee(reference):
            known += [*callee.inputs, *callee.outputs]
        for action in release.actions.get(reference.name, {}).values() if reference.kind == "TOOL" else ():
            known += [*action.parameters.get("properties", ()), *action.result.get("properties", ())]
    for key in ("goal", "steps"):
        yield from _undeclared(("playbooks", name, key), getattr(playbook, key), known)


def _undeclared(at: Keys, text: str, known: list[str]) -> Iterator[Problem]:
    for found in _MENTION.finditer(text):
        # `$USD` is money, and `$TOOL` a malformed reference.
        if (word := found[1]) not in known and (not word.isupper() or nearest(word, known)):
            mend = suggest(word, known, "Declare it as an input, an output or a session parameter.")
            quote = line_around(text, found.start())
            yield Problem("warning", at, f"No parameter is named `{word}`.", mend, quote)
