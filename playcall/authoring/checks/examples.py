"""Holds each example against the tools and playbooks that it uses.

A stale example teaches the model badly but stops nothing, so all but a faulty word match are warnings.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice

from playcall.authoring.checks.payloads import Payload, Payloads, action_of
from playcall.authoring.checks.subject import Subject
from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.example import Example, ToolUse
from playcall.playbooks.definitions.playbook import Playbook, Reference
from playcall.playbooks.problem import Keys, Problem, nearest, shorten, suggest
from playcall.playbooks.release import Release
from playcall.playbooks.word_match import parse_match

_URI = re.compile(r"\b(?:https?|gs|s3)://[^\s\\<>\"'`\])“”。，、）]+", re.IGNORECASE)
_MAX_FAULTS = 5
"""For one payload: a long list tends to repeat one fault."""


def check_examples(subject: Subject) -> Iterator[Problem]:
    payloads = Payloads(subject.release)
    for name, playbook in subject.release.playbooks.items():
        for index, example in enumerate(playbook.examples):
            if example.selection == "never":
                continue
            at = ("playbooks", name, "examples", index)
            yield from _word_match(at, example)
            if ("playbooks", name) in subject.unread:
                continue
            yield from _outline(at, example)
            yield from _uses(subject, name, at, example)
            yield from _promises(playbook, at, example)
            yield from _quoted_uris(subject.release, at, example)
            for payload in payloads.of(name, example):
                yield from islice(_misfits(at + payload.at, payload), _MAX_FAULTS)


def _word_match(at: Keys, example: Example) -> Iterator[Problem]:
    if example.match and example.selection == "always":
        message = "`match` has no effect on an `always` example."
        yield Problem("warning", (*at, "match"), message, "Delete it, or make the example `dynamic`.")
    elif example.match:
        try:
            parse_match(example.match)
        except DefinitionError as error:
            yield Problem.of(error, "error", at)


def _outline(at: Keys, example: Example) -> Iterator[Problem]:
    if example.state is not State.PENDING:
        return
    if not example.actions:
        yield Problem("warning", at, "The example shows nothing.", "Give it `actions`, or delete it.")
    elif example.outputs or example.output_summary:
        key = "outputs" if example.outputs else "output_summary"
        message = f"The model does not see `{key}`, because the example ends PENDING."
        yield Problem("warning", (*at, key), message, "Add `state: OK` if the playbook finishes here.")


def _uses(subject: Subject, playbook: str, at: Keys, example: Example) -> Iterator[Problem]:
    release = subject.release
    for index, step in enumerate(example.actions):
        if not (use := step.tool or step.playbook or step.flow):
            continue
        kind = "tool" if step.tool else "playbook" if step.playbook else "flow"
        here, known = (*at, "actions", index, kind), subject.names(f"{kind}s")
        if use.name not in known:
            message = f"The example uses the {kind} `{shorten(use.name)}`, which does not exist."
            yield Problem("warning", (*here, "name"), message, suggest(use.name, known, "Delete the action."))
        elif Reference(kind.upper(), use.name) not in release.playbooks[playbook].references:
            message = f"The example uses `{use.name}`, which `{playbook}` does not offer to the model."
            mend = f"Mention `${{{kind.upper()}: {use.name}}}` in the steps, or delete the action."
            yield Problem("warning", (*here, "name"), message, mend)
        if not isinstance(use, ToolUse):
            for name in use.inputs:
                if (shared := release.agent.parameters.get(name)) and shared.trusted:
                    message = f"`{name}` is trusted, so the session fills it and the model is not asked."
                    yield Problem("warning", (*here, "inputs", name), message, "Leave it out.")
        elif (actions := release.actions.get(use.name)) and not action_of(release, use):
            message = f"`{use.name}` has no action `{shorten(use.action)}`."
            if not use.action:
                message = f"`{use.name}` has several actions, so the example must name its `action`."
            yield Problem("warning", (*here, "action"), message, suggest(use.action, actions))


def _promises(playbook: Playbook, at: Keys, example: Example) -> Iterator[Problem]:
    waits, follow_ups = [*playbook.waits], [*playbook.follow_ups]
    for index, step in enumerate(example.actions):
        for key, known in ("wait", waits), ("schedule", follow_ups), ("cancel", waits + follow_ups):
            if (name := getattr(step, key)) is not None and name not in known:
                message = (
                    f"The playbook has nothing named `{shorten(name)}` to {key.replace('wait', 'wait for')}."
                )
                mend = suggest(name, known, "Declare it under `waits` or `follow_ups`.")
                yield Problem("warning", (*at, "actions", index, key), message, mend)


def _misfits(at: Keys, payload: Payload) -> Iterator[Problem]:
    contract = payload.contract
    for error in contract.validator.iter_errors(payload.value):
        path = tuple(error.absolute_path)
        if error.validator == "required":
            given = [key for key in error.instance if key not in contract.shape.at(path).keys]
            missing = [key for key in error.validator_value if key not in error.instance]
            # A misspelt key is reported once, as unknown.
            if payload.whole and (missing := [key for key in missing if not nearest(key, given)]):
                message = f"The example leaves `{'`, `'.join(missing)}` out of {contract.title}."
                yield Problem("warning", at + path, message, "Add what is required.")
        elif error.validator != "additionalProperties" and not (error.context and not payload.whole):
            place = f"`{'.'.join(map(str, path))}`" if path else "This"
            detail = error.message.replace(repr(error.instance), shorten(repr(error.instance), 40), 1)
            message = f"{place} does not fit {contract.title}: {shorten(detail, 160)}."
            choices = contract.shape.at(path).choices
            mend = suggest(str(error.instance), choices) or "Write it as the schema asks."
            yield Problem("warning", at + path, message, mend)
    for path, known in contract.shape.unknown_keys(payload.value):
        message = f"`{shorten(str(path[-1]))}` is not part of {contract.title}."
        mend = suggest(str(path[-1]), known) or "Delete it, or declare it."
        yield Problem("warning", at + path, message, mend)


def _quoted_uris(release: Release, at: Keys, example: Example) -> Iterator[Problem]:
    """A reply that follows a search may quote only what was found, and nothing if the answer is passed on."""
    search: ToolUse | None = None
    for index, step in enumerate(example.actions):
        if step.tool and (action := action_of(release, step.tool)) and action.search:
            search = step.tool
        elif step.user:
            search = None
        elif step.agent and search:
            outputs = [each.tool.output for each in example.actions[:index] if each.tool]
            found = _uris(json.dumps(outputs, ensure_ascii=False))
            here = (*at, "actions", index, "agent")
            for uri in _uris(step.agent):
                if uri not in found:
                    message = f"The reply quotes {uri}, which no tool output before it holds."
                    mend = "Quote a snippet's `uri`, or the model learns to make addresses up."
                    yield Problem("warning", here, message, mend, uri)
                elif search.input.get("fallback"):
                    message = (
                        f"The reply quotes {uri}, but with a `fallback` the answer is passed on unchanged."
                    )
                    yield Problem("warning", here, message, "Delete the `fallback` or the address.", uri)


def _uris(text: str) -> list[str]:
    return [uri.rstrip(".,;:!?*") for uri in _URI.findall(text)]
