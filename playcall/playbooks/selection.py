"""Which of a playbook's examples go into a prompt, and why the others do not."""

import heapq
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from playcall.core.languages import languages_for
from playcall.core.model_messages import PromptMessage
from playcall.core.records import Record
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.word_match import MatchWindow, parse_match

UseReason = Literal["always", "word match", "relevance"]
DropReason = Literal["never", "language", "budget", "relevance"]

_REST = "rest"
_MAX_RANGES_CHARACTERS = 60


class UsedExample(Record, frozen=True, kw_only=True):
    position: int
    """In the playbook's list of examples, from 0."""
    name: str
    reason: UseReason
    score: float | None = None
    """Left out where nothing had to be ranked."""


class ExampleOutcome(NamedTuple):
    name: str
    used: bool
    why: str


class Selection(Record, frozen=True, kw_only=True):
    """Goes into the journal with every model call, so it names only the examples that were used."""

    used: tuple[UsedExample, ...] = ()
    """In prompt order: `always`, then dynamic, each in written order, which keeps the prompt's prefix stable."""
    dropped: dict[DropReason, str] = {}
    """Positions by reason, such as `3,7-999`. `1-9/2` is every second one, and `rest` all not named."""

    def expand(self, examples: Sequence[Example]) -> list[ExampleOutcome]:
        """Whether and why each of the playbook's examples was used, in the order in which they are written."""
        outcomes: dict[int, tuple[bool, str]] = {used.position: (True, used.reason) for used in self.used}
        for reason, ranges in self.dropped.items():
            if ranges == _REST:
                outcomes = dict.fromkeys(range(len(examples)), (False, reason)) | outcomes
            else:
                outcomes |= dict.fromkeys(_positions(ranges), (False, reason))
        return [
            ExampleOutcome(example.name, *outcomes[position]) for position, example in enumerate(examples)
        ]


def _ranges(positions: Sequence[int]) -> str:
    parts, start = [], 0
    while start < len(positions):
        end = min(start + 1, len(positions) - 1)
        step = positions[end] - positions[start]
        while end + 1 < len(positions) and positions[end + 1] - positions[end] == step:
            end += 1
        if step == 1 or end - start > 1:
            parts.append(f"{positions[start]}-{positions[end]}" + (f"/{step}" if step > 1 else ""))
            start = end + 1
        else:
            parts.append(str(positions[start]))
            start += 1
    return ",".join(parts)


def _positions(ranges: str) -> Iterator[int]:
    for part in ranges.split(","):
        span, _, step = part.partition("/")
        first, _, last = span.partition("-")
        yield from range(int(first), int(last or first) + 1, int(step or 1))


class _Candidates(NamedTuple):
    always: list[int]
    dynamic: list[int]
    dropped: dict[DropReason, list[int]]


def _candidates(examples: Sequence[Example], language: str, default_language: str) -> _Candidates:
    written = {example.language or default_language for example in examples if example.selection != "never"}
    fitting = languages_for(language, written) or languages_for(default_language, written)
    fitting |= languages_for("any", written)
    pool = _Candidates([], [], {"never": [], "language": []})
    for position, example in enumerate(examples):
        if example.selection == "never":
            pool.dropped["never"].append(position)
        elif (example.language or default_language) not in fitting:
            pool.dropped["language"].append(position)
        else:
            (pool.always if example.selection == "always" else pool.dynamic).append(position)
    return pool


def examples_to_score(
    examples: Sequence[Example],
    costs: Sequence[int],
    *,
    language: str,
    default_language: str,
    budget: int,
    limit: int,
) -> list[int]:
    """Positions of the examples that need scores: none when all of them fit, or when none can."""
    always, dynamic, _ = _candidates(examples, language, default_language)
    room = budget - sum(costs[position] for position in always)
    wanted = [costs[position] for position in dynamic]
    if not wanted or not limit or min(wanted) > room:
        return []
    return dynamic if len(wanted) > limit or sum(wanted) > room else []


def select_examples(
    examples: Sequence[Example],
    *,
    costs: Sequence[int],
    scores: Sequence[float] | None,
    conversation: Sequence[PromptMessage],
    first_message: str,
    language: str,
    default_language: str,
    budget: int,
    limit: int,
) -> Selection:
    """Choose `always` examples and up to `limit` dynamic ones, within `budget` tokens.

    `costs` and `scores` have one value for each example. Without scores, earlier examples win.
    """
    always, dynamic, dropped = _candidates(examples, language, default_language)
    matched = {position for position in dynamic if examples[position].match}
    if matched:
        window = MatchWindow(conversation, first_message)
        matched = {position for position in matched if window.matches(parse_match(examples[position].match))}
    best = heapq.nlargest(limit, dynamic, key=lambda at: (at in matched, 0 if scores is None else scores[at]))

    kept: set[int] = set()
    crowded = sum(costs[position] for position in always) > budget
    for position in always if crowded else always + best:
        if costs[position] <= budget:
            budget -= costs[position]
            kept.add(position)
    wanted = {*always, *(dynamic if crowded else best)}
    dropped["budget"] = sorted(wanted - kept)
    dropped["relevance"] = [position for position in dynamic if position not in wanted]

    used = [UsedExample(position=at, name=examples[at].name, reason="always") for at in always if at in kept]
    used += [
        UsedExample(
            position=at,
            name=examples[at].name,
            reason="word match" if at in matched else "relevance",
            score=None if scores is None else round(scores[at], 3),
        )
        for at in sorted(kept.intersection(best))
    ]
    ranges = {why: _ranges(positions) for why, positions in dropped.items() if positions}
    longest = max(ranges, key=lambda why: len(ranges[why]), default=None)
    if longest and len(ranges[longest]) > _MAX_RANGES_CHARACTERS:
        ranges[longest] = _REST
    return Selection(used=tuple(used), dropped=ranges)
