"""Whether each prompt fits: its examples within the token budget, and its functions within providers' limit."""

from collections.abc import Iterator
from dataclasses import dataclass

from playcall.authoring.checks.context import CheckContext
from playcall.core.languages import languages_for
from playcall.core.tokens import estimate_tokens
from playcall.engine.companion.entries import entries_of
from playcall.engine.companion.setup import companion_of, left_out_of_built_in, profiles_of, tools_of
from playcall.playbooks.functions import MAX_FUNCTIONS, offers
from playcall.playbooks.problem import Problems, error, warning
from playcall.playbooks.prompt import example_costs, fixed_cost
from playcall.playbooks.release import Release

_CONVERSATION_SHARE = 4
"""A conversation is expected to need one part in this many of the budget."""
_RAISE = "raise `model.token_budget` in agent.yaml"
_FEWER = "List under `operations` only those that are needed"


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
        name: PlaybookCost(fixed_cost(release, name), list(_example_costs(release, name)))
        for name in release.playbooks
    }


def _example_costs(release: Release, name: str) -> Iterator[ExampleCost]:
    for example, tokens in zip(release.playbooks[name].examples, example_costs(release, name), strict=True):
        language = example.language or release.agent.language
        outputs = sum(estimate_tokens(step.tool.output) for step in example.actions if step.tool)
        yield ExampleCost(example.name, example.selection, language, tokens, outputs)


def check_costs(context: CheckContext) -> Problems:
    if context.unread:
        return
    release = context.release
    budget = release.agent.model.token_budget
    for name, cost in playbook_costs(release).items():
        if (fixed := cost.fixed) >= budget:
            message = f"Instructions and functions alone take {fixed:,} of the budget of {budget:,} tokens."
            yield warning(("playbooks", name), message, f"Offer fewer actions, or {_RAISE}.")
            continue
        written = {example.language for example in cost.examples}
        for language in sorted(written):
            fitting = languages_for(language, written) | languages_for("any", written)
            pool = {at: each for at, each in enumerate(cost.examples) if each.language in fitting}
            yield from _crowding(release, name, pool, budget - fixed)


def _crowding(release: Release, name: str, pool: dict[int, ExampleCost], room: int) -> Problems:
    """`pool` has the examples that one prompt may draw on, by position, and `room` is the tokens left for them."""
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
        yield warning(examples, message, f"Make some `dynamic`, shorten them, or {_RAISE}.")
    share = spare // (len(always) + len(largest))
    usable = always | dynamic
    long = {at: each for at, each in usable.items() if each.tool_outputs > max(share, each.tokens // 2)}
    for at, each in long.items():
        effect = "never fits" if each.tokens > room else "crowds out other examples or the conversation"
        message = (
            f"Tool outputs take {each.tool_outputs:,} of the {each.tokens:,} tokens of `{each.name}`, "
            f"so it {effect}."
        )
        fix = "Keep only the fields and snippets that the agent's reply uses."
        yield warning((*examples, at), message, fix)
    if needed <= spare and not long:
        message = (
            f"One prompt's examples can take {needed + sum(largest):,} tokens, and the budget leaves about "
            f"{spare:,} beside a conversation, so relevant ones will be dropped."
        )
        yield warning(examples, message, f"Shorten them, lower `model.dynamic_examples`, or {_RAISE}.")


def check_function_counts(context: CheckContext) -> Problems:
    """Names and schemas are adapted to each provider as they are sent, but the number of functions cannot be."""
    if context.unread:
        return
    release, crowded = context.release, False
    for name in release.playbooks:
        if (count := len(offers(release, name))) > MAX_FUNCTIONS:
            crowded = True
            yield error(("playbooks", name), _too_many("This", count), f"{_FEWER}, or split the playbook.")
    for profile, each in profiles_of(release).items() if not crowded else ():
        companion, written = companion_of(release, profile), each.companion in release.companions
        further = dict.fromkeys([(), *(tuple(entry.tools) for entry in entries_of(release, profile))])
        guiding = max(len(tools_of(release, companion, "proactive", tools)) for tools in further) + 1
        count = max(guiding, len(tools_of(release, companion, "reactive")))
        at = ("companions", each.companion) if written else ("agent",)
        if count > MAX_FUNCTIONS:
            fix = f"{_FEWER}, or give the companion fewer tools."
            yield error(at, _too_many("The companion", count), fix)
        elif not written and (left_out := ", ".join(left_out_of_built_in(release))):
            message = f"The companion has no room for {left_out}: it can offer {MAX_FUNCTIONS} functions."
            yield warning(at, message, "Choose its tools in companions/default.yaml.")


def _too_many(who: str, count: int) -> str:
    return f"{who} offers the model {count} functions, and some providers refuse more than {MAX_FUNCTIONS}."
