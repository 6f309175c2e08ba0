"""What examples cost in tokens, and whether they fit the budget."""

from collections.abc import Iterator
from dataclasses import dataclass

from playcall.authoring.checks.subject import Subject
from playcall.core.languages import languages_for
from playcall.core.tokens import estimate_tokens
from playcall.playbooks.problem import Problem
from playcall.playbooks.prompt import example_costs, fixed_cost
from playcall.playbooks.release import Release

_CONVERSATION_SHARE = 4
"""A conversation is expected to need one part in this many of the budget."""
_RAISE = "raise `model.token_budget` in agent.yaml"


@dataclass(frozen=True)
class ExampleCost:
    name: str
    selection: str
    language: str
    tokens: int
    tool_outputs: int
    """The part of `tokens` that tool outputs take."""


@dataclass(frozen=True)
class PlaybookCost:
    fixed: int
    """Instructions and functions."""
    examples: list[ExampleCost]


def playbook_costs(release: Release) -> dict[str, PlaybookCost]:
    return {
        name: PlaybookCost(
            fixed_cost(release, name),
            [
                ExampleCost(
                    example.name,
                    example.selection,
                    example.language or release.agent.language,
                    tokens,
                    sum(estimate_tokens(step.tool.output) for step in example.actions if step.tool),
                )
                for example, tokens in zip(playbook.examples, example_costs(release, name), strict=True)
            ],
        )
        for name, playbook in release.playbooks.items()
    }


def check_costs(subject: Subject) -> Iterator[Problem]:
    if subject.unread:
        return
    release = subject.release
    budget = release.agent.model.token_budget
    for name, cost in playbook_costs(release).items():
        if cost.fixed >= budget:
            message = (
                f"Instructions and functions alone take {cost.fixed:,} of the budget of {budget:,} tokens."
            )
            yield Problem("warning", ("playbooks", name), message, f"Offer fewer actions, or {_RAISE}.")
            continue
        written = {example.language for example in cost.examples}
        for language in sorted(written):
            fitting = languages_for(language, written) | languages_for("any", written)
            pool = {at: each for at, each in enumerate(cost.examples) if each.language in fitting}
            yield from _crowding(release, name, pool, budget - cost.fixed)


def _crowding(release: Release, name: str, pool: dict[int, ExampleCost], room: int) -> Iterator[Problem]:
    """`pool` has the examples that can meet in one prompt, by position."""
    settings = release.agent.model
    examples = ("playbooks", name, "examples")
    always = {at: each for at, each in pool.items() if each.selection == "always"}
    dynamic = {at: each for at, each in pool.items() if each.selection == "dynamic"}
    largest = sorted((each.tokens for each in dynamic.values()), reverse=True)[: settings.dynamic_examples]
    needed = sum(each.tokens for each in always.values())
    spare = max(room - settings.token_budget // _CONVERSATION_SHARE, 0)
    if needed + sum(largest) <= spare:
        return
    if needed > spare:
        when = "some never reach the model" if needed > room else "some are dropped as a conversation grows"
        message = f"The `always` examples take {needed:,} tokens and the budget leaves {room:,}, so {when}."
        yield Problem("warning", examples, message, f"Make some `dynamic`, shorten them, or {_RAISE}.")
    share = spare // (len(always) + len(largest))
    long = {
        at: each
        for at, each in (always | dynamic).items()
        if each.tool_outputs > max(share, each.tokens // 2)
    }
    for at, each in long.items():
        effect = "never fits" if each.tokens > room else "crowds out other examples or the conversation"
        message = (
            f"Tool outputs take {each.tool_outputs:,} of the {each.tokens:,} tokens of `{each.name}`, "
            f"so it {effect}."
        )
        mend = "Keep only the fields and snippets that the agent's reply uses."
        yield Problem("warning", (*examples, at), message, mend)
    if needed <= spare and not long:
        message = (
            f"One prompt's examples can take {needed + sum(largest):,} tokens, and the budget leaves about "
            f"{spare:,} beside a conversation, so relevant ones will be dropped."
        )
        yield Problem(
            "warning", examples, message, f"Shorten them, lower `model.dynamic_examples`, or {_RAISE}."
        )
