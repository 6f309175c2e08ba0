"""Checks that examples agree with the tools and playbooks they use, and cover the agent's languages.

A stale example teaches the model badly but breaks nothing, so nearly all of these are warnings.
"""

import json
import re
from itertools import islice

from playcall.authoring.checks.context import CheckContext, check_syntax
from playcall.authoring.checks.payloads import ExamplePayloads, Payload, action_of
from playcall.core.languages import languages_for
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.example import Example, ToolUse
from playcall.playbooks.definitions.playbook import Playbook, Reference
from playcall.playbooks.problem import Keys, Problems, error, nearest, shorten, suggest, warning
from playcall.playbooks.release import Release
from playcall.playbooks.word_match import parse_match

_URI = re.compile(r"\b(?:https?|gs|s3)://[^\s\\<>\"'`\])“”。，、）]+", re.IGNORECASE)
_TAG = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8})*")
_MAX_MISMATCHES = 5
"""For each payload, since a long list tends to repeat one mistake."""


def check_examples(context: CheckContext) -> Problems:
    payloads = ExamplePayloads(context.release)
    for name, playbook in context.release.playbooks.items():
        for index, example in enumerate(playbook.examples):
            if example.selection == "never":
                continue
            at = ("playbooks", name, "examples", index)
            yield from _word_match(at, example)
            if ("playbooks", name) in context.unread:
                continue
            yield from _ending(at, example)
            yield from _uses(context, name, at, example)
            yield from _waits(playbook, at, example)
            yield from _quoted_uris(context.release, at, example)
            for payload in payloads.of(name, example):
                yield from islice(_mismatches(at + payload.at, payload), _MAX_MISMATCHES)


def _word_match(at: Keys, example: Example) -> Problems:
    if example.match and example.selection == "always":
        message = "`match` has no effect on an `always` example."
        yield warning((*at, "match"), message, "Delete it, or make the example `dynamic`.")
    elif example.match:
        yield from check_syntax(at, parse_match, example.match)


def _ending(at: Keys, example: Example) -> Problems:
    if example.state is not State.PENDING:
        return
    if not example.actions:
        yield warning(at, "The example shows nothing.", "Give it `actions`, or delete it.")
    elif example.outputs or example.output_summary:
        key = "outputs" if example.outputs else "output_summary"
        message = f"The model does not see `{key}`, because the example ends PENDING."
        yield warning((*at, key), message, "Add `state: OK` if the playbook finishes here.")


def _uses(context: CheckContext, playbook: str, at: Keys, example: Example) -> Problems:
    release = context.release
    for index, step in enumerate(example.actions):
        if not (use := step.tool or step.playbook or step.flow):
            continue
        kind = "tool" if step.tool else "playbook" if step.playbook else "flow"
        here, known = (*at, "actions", index, kind), context.names(f"{kind}s")
        if use.name not in known:
            message = f"The example uses the {kind} `{shorten(use.name)}`, which does not exist."
            yield warning((*here, "name"), message, suggest(use.name, known, "Delete the action."))
        elif Reference(kind.upper(), use.name) not in release.playbooks[playbook].references:
            message = f"The example uses `{use.name}`, which `{playbook}` does not offer to the model."
            fix = f"Mention `${{{kind.upper()}: {use.name}}}` in the steps, or delete the action."
            yield warning((*here, "name"), message, fix)
        if not isinstance(use, ToolUse):
            for name in use.inputs:
                if (shared := release.agent.parameters.get(name)) and shared.trusted:
                    message = f"`{name}` is trusted, so the session fills it and the model is not asked."
                    yield warning((*here, "inputs", name), message, "Leave it out.")
        elif (actions := release.actions.get(use.name)) and not action_of(release, use):
            message = f"`{use.name}` has no action `{shorten(use.action)}`."
            if not use.action:
                message = f"`{use.name}` has several actions, so the example must name its `action`."
            yield warning((*here, "action"), message, suggest(use.action, actions))


def _waits(playbook: Playbook, at: Keys, example: Example) -> Problems:
    waits, follow_ups = [*playbook.waits], [*playbook.follow_ups]
    for index, step in enumerate(example.actions):
        for key, known in ("wait", waits), ("schedule", follow_ups), ("cancel", waits + follow_ups):
            if (name := getattr(step, key)) is not None and name not in known:
                verb = "wait for" if key == "wait" else key
                message = f"The playbook has nothing named `{shorten(name)}` to {verb}."
                fix = suggest(name, known, "Declare it under `waits` or `follow_ups`.")
                yield warning((*at, "actions", index, key), message, fix)


def _mismatches(at: Keys, payload: Payload) -> Problems:
    expected = payload.expected
    for failure in expected.validator.iter_errors(payload.value):
        path = tuple(failure.absolute_path)
        if failure.validator == "required":
            given = [key for key in failure.instance if key not in expected.shape.at(path).keys]
            missing = [key for key in failure.validator_value if key not in failure.instance]
            # A misspelt key is reported once, as unknown.
            if payload.complete and (missing := [key for key in missing if not nearest(key, given)]):
                message = f"The example leaves `{'`, `'.join(missing)}` out of {expected.title}."
                yield warning(at + path, message, "Add what is required.")
        elif failure.validator != "additionalProperties" and not (failure.context and not payload.complete):
            place = f"`{'.'.join(map(str, path))}`" if path else "This"
            detail = failure.message.replace(repr(failure.instance), shorten(repr(failure.instance), 40), 1)
            message = f"{place} does not fit {expected.title}: {shorten(detail, 160)}."
            choices = expected.shape.at(path).choices
            fix = suggest(str(failure.instance), choices) or "Write it as the schema asks."
            yield warning(at + path, message, fix)
    for path, known in expected.shape.unknown_keys(payload.value):
        message = f"`{shorten(str(path[-1]))}` is not part of {expected.title}."
        fix = suggest(str(path[-1]), known) or "Delete it, or declare it."
        yield warning(at + path, message, fix)


def _quoted_uris(release: Release, at: Keys, example: Example) -> Problems:
    """After a search, a reply may quote only the addresses that were found, and none if it has a `fallback`."""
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
                    fix = "Quote a snippet's `uri`, or the model learns to make addresses up."
                    yield warning(here, message, fix, uri)
                elif search.input.get("fallback"):
                    message = (
                        f"The reply quotes {uri}, but with a `fallback` the answer is passed on unchanged."
                    )
                    yield warning(here, message, "Delete the `fallback` or the address.", uri)


def _uris(text: str) -> list[str]:
    return [uri.rstrip(".,;:!?*") for uri in _URI.findall(text)]


def check_coverage(context: CheckContext) -> Problems:
    release, agent = context.release, context.release.agent
    supported = list(dict.fromkeys([agent.language, *agent.languages]))
    yield from _language_tag(("agent", "language"), agent.language)
    for index, language in enumerate(agent.languages):
        yield from _language_tag(("agent", "languages", index), language)
    for occasion, texts in agent.messages.items():
        for language in texts if isinstance(texts, dict) else ():
            yield from _supported(("agent", "messages", occasion, language), language, supported)
    for name, playbook in release.playbooks.items():
        if ("playbooks", name) in context.unread or not context.agent_read:
            continue
        at = ("playbooks", name, "examples")
        live = {index: each for index, each in enumerate(playbook.examples) if each.selection != "never"}
        if not live:
            fix = f"Add some under `examples`, or in playbooks/{name}/. Models follow them more than steps."
            yield warning(at, f"`{name}` has no examples that can reach the model.", fix)
            continue
        written = {example.language or agent.language for example in live.values()}
        for language in () if languages_for("any", written) else supported:
            if not languages_for(language, written):
                message = f"`{name}` has no example in `{language}`, which the agent supports."
                yield warning(at, message, f"Add one with `language: {language}`.")
        for index, example in live.items():
            if example.language.lower() not in ("", "any"):
                yield from _supported((*at, index, "language"), example.language, supported)
        has_tools = any(each.kind == "TOOL" and each.name in release.actions for each in playbook.references)
        if has_tools and not any(_shows_failure(release, example) for example in live.values()):
            fix = "Add one whose tool output is an error, such as `404 Not found`, and show what comes next."
            yield warning(at, f"No example of `{name}` shows a tool failing.", fix)


def _language_tag(at: Keys, language: str) -> Problems:
    if not _TAG.fullmatch(language):
        message = f"`{shorten(language)}` is not a language tag."
        yield error(at, message, "Write one such as `en`, `de` or `pt-BR`.")


def _supported(at: Keys, language: str, supported: list[str]) -> Problems:
    if not languages_for(language, set(supported)):
        fix = suggest(language, supported, "Add it to `languages` in agent.yaml.")
        yield warning(at, f"The agent does not list the language `{shorten(language)}`.", fix)


def _shows_failure(release: Release, example: Example) -> bool:
    uses = [step.tool for step in example.actions if step.tool]
    return any(example.state == "FAILED" or _failed(release, use) for use in uses)


def _failed(release: Release, use: ToolUse) -> bool:
    action = action_of(release, use)
    if isinstance(use.output, dict):
        found_nothing = action is not None and action.search and not use.output.get("snippets")
        return found_nothing or bool(use.output.get("error") or use.output.get("errors"))
    if isinstance(use.output, str) and action and action.result.get("type") == "string":
        return bool(re.match(r"[45]\d\d\b|\w*error\b", use.output, re.IGNORECASE))
    return isinstance(use.output, str)
