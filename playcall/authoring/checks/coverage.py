"""Whether a playbook's examples cover its languages and its tools' failures."""

import re
from collections.abc import Iterator

from playcall.authoring.checks.payloads import action_of
from playcall.authoring.checks.subject import Subject
from playcall.core.languages import languages_for
from playcall.playbooks.definitions.example import Example, ToolUse
from playcall.playbooks.problem import Keys, Problem, shorten, suggest
from playcall.playbooks.release import Release

_TAG = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8})*")


def check_coverage(subject: Subject) -> Iterator[Problem]:
    release, agent = subject.release, subject.release.agent
    supported = list(dict.fromkeys([agent.language, *agent.languages]))
    yield from _tag(("agent", "language"), agent.language)
    for index, language in enumerate(agent.languages):
        yield from _tag(("agent", "languages", index), language)
    for occasion, texts in agent.messages.items():
        for language in texts if isinstance(texts, dict) else ():
            yield from _listed(("agent", "messages", occasion, language), language, supported)
    for name, playbook in release.playbooks.items():
        if ("playbooks", name) in subject.unread or not subject.agent_read:
            continue
        at = ("playbooks", name, "examples")
        live = {index: each for index, each in enumerate(playbook.examples) if each.selection != "never"}
        if not live:
            mend = f"Add some under `examples`, or in playbooks/{name}/. Models follow them more than steps."
            yield Problem("warning", at, f"`{name}` has no examples that can reach the model.", mend)
            continue
        written = {example.language or agent.language for example in live.values()}
        for language in () if languages_for("any", written) else supported:
            if not languages_for(language, written):
                message = f"`{name}` has no example in `{language}`, which the agent supports."
                yield Problem("warning", at, message, f"Add one with `language: {language}`.")
        for index, example in live.items():
            if example.language.lower() not in ("", "any"):
                yield from _listed((*at, index, "language"), example.language, supported)
        has_tools = any(each.kind == "TOOL" and each.name in release.actions for each in playbook.references)
        if has_tools and not any(_shows_failure(release, example) for example in live.values()):
            mend = "Add one whose tool output is an error, such as `404 Not found`, and show what comes next."
            yield Problem("warning", at, f"No example of `{name}` shows a tool failing.", mend)


def _tag(at: Keys, language: str) -> Iterator[Problem]:
    if not _TAG.fullmatch(language):
        message = f"`{shorten(language)}` is not a language tag."
        yield Problem("error", at, message, "Write one such as `en`, `de` or `pt-BR`.")


def _listed(at: Keys, language: str, supported: list[str]) -> Iterator[Problem]:
    if not languages_for(language, set(supported)):
        mend = suggest(language, supported, "Add it to `languages` in agent.yaml.")
        yield Problem("warning", at, f"The agent does not list the language `{shorten(language)}`.", mend)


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
