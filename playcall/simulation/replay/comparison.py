"""What an edit would have done to recorded conversations."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from enum import StrEnum
from importlib.resources import files

import msgspec

from playcall.audit.replay.recording import Hide, Recording
from playcall.audit.replay.trace import Exchange, TracedAction, describe, exchanges
from playcall.core.concurrency import each_of
from playcall.core.errors import Erased
from playcall.engine.spending import Spending
from playcall.models.protocol import ModelError
from playcall.playbooks.release import Release
from playcall.simulation.local_models import LocalModels
from playcall.simulation.replay.rerun import Rerun, is_move


class Verdict(StrEnum):
    """The first four go from the least change to the most."""

    SAME = "same"
    REWORDED = "reworded"
    ACTION = "different action"
    OUTCOME = "different outcome"
    ERASED = "erased"
    FAILED = "failed"


class DiffLine(msgspec.Struct, frozen=True):
    text: str
    changed: bool


class Divergence(msgspec.Struct, frozen=True, kw_only=True):
    turn: int
    """Counts requests, from 1."""
    request: str
    recorded: list[DiffLine]
    new: list[DiffLine]


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    conversation: str
    verdict: Verdict
    model: str | None = None
    first: Divergence | None = None
    first_action: Divergence | None = None
    """Given when it comes in a later turn than the first rewording."""
    recorded_outcome: list[DiffLine] = []
    new_outcome: list[DiffLine] = []
    note: str = ""
    """Why the conversation was not compared to its end."""
    recorded_tokens: int = 0
    new_tokens: int = 0
    """What the turns that were compared would take, with reused answers counted as recorded."""
    spent_tokens: int = 0
    calls_asked: int = 0
    calls_reused: int = 0
    recorded_cost: Spending = msgspec.field(default_factory=Spending)
    new_cost: Spending = msgspec.field(default_factory=Spending)


class ComparisonReport(msgspec.Struct, frozen=True, kw_only=True):
    format: int = 1
    agent: str
    release: str
    verdicts: dict[str, int]
    totals: dict[str, int]
    conversations: list[Comparison]
    """The most changed first."""

    @property
    def costs(self) -> str:
        before = Spending.total([each.recorded_cost for each in self.conversations])
        after = Spending.total([each.new_cost for each in self.conversations])
        priced = before.calls > before.unpriced or after.calls > after.unpriced
        return (
            "Tokens: {recorded_tokens:,} recorded, {new_tokens:,} new. Model calls: {calls_asked:,} asked "
            "({spent_tokens:,} tokens), {calls_reused:,} reused."
        ).format_map(self.totals) + (f" Cost as recorded: {before}. New cost: {after}." if priced else "")

    def html(self) -> str:
        """The report as one page, which loads nothing and runs nothing."""
        import jinja2

        template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
        return environment.from_string(template).render(report=self)


async def compare_many(
    conversations: Sequence[str],
    load: Callable[[str], Awaitable[Recording]],
    release: Release,
    models: LocalModels,
    *,
    model: str | None = None,
    at_once: int = 4,
    on_done: Callable[[], None] = lambda: None,
) -> ComparisonReport:
    async def one(conversation: str) -> Comparison:
        try:
            return await compare(await load(conversation), release, models, model)
        except Erased as error:
            return Comparison(conversation=conversation, verdict=Verdict.ERASED, note=str(error))
        finally:
            on_done()

    done = await each_of(conversations, one, at_once)
    counts = Counter(comparison.verdict for comparison in done)
    summed = ("recorded_tokens", "new_tokens", "spent_tokens", "calls_asked", "calls_reused")
    return ComparisonReport(
        agent=release.agent.name,
        release=release.id,
        verdicts={each.value: counts[each] for each in Verdict if counts[each] or each in list(Verdict)[:4]},
        totals={name: sum(getattr(comparison, name) for comparison in done) for name in summed},
        conversations=sorted(done, key=lambda comparison: -list(Verdict).index(comparison.verdict)),
    )


async def compare(
    recording: Recording, release: Release, models: LocalModels, model: str | None = None
) -> Comparison:
    rerun, conversation = Rerun(recording, release, models, model), recording.start.conversation
    try:
        await rerun.run()
    except ModelError as error:
        note = recording.hide(f"The model failed: {error}")
        return Comparison(conversation=conversation, verdict=Verdict.FAILED, model=rerun.model, note=note)
    new = {exchange.request.id: exchange for exchange in exchanges(rerun.conversation.events)}
    pairs = [
        (number, before, new[before.request.id])
        for number, before in enumerate(rerun.recorded, 1)
        if before.request.id in new and not is_move(before.request)
    ]
    acted = next((pair for pair in pairs if pair[1].done != pair[2].done), None)
    first = next((pair for pair in pairs if pair is acted or pair[1].said != pair[2].said), None)
    before, after = _outcome(rerun.recorded), _outcome(new.values())
    # A run that stopped early has another outcome only if it has done what the recording never did.
    complete = rerun.conversation.ended or not rerun.stopped
    if _has_more(after, before) or (complete and _has_more(before, after)):
        verdict = Verdict.OUTCOME
    else:
        verdict = Verdict.ACTION if acted or rerun.stopped else Verdict.REWORDED if first else Verdict.SAME
    hide = recording.hide
    was, now = ([_shown(action, hide) for action in actions] for actions in (before, after))
    recorded_usage = [usage for pair in pairs for usage in pair[1].usages]
    new_usage = [usage for pair in pairs for usage in pair[2].usages]
    return Comparison(
        conversation=conversation,
        verdict=verdict,
        model=rerun.model,
        first=_divergence(*first, hide) if first else None,
        first_action=_divergence(*acted, hide) if acted and acted is not first else None,
        recorded_outcome=_marked(was, now),
        new_outcome=_marked(now, was),
        note=rerun.stopped,
        recorded_tokens=sum(usage.input + usage.output for usage in recorded_usage),
        new_tokens=sum(usage.input + usage.output for usage in new_usage),
        spent_tokens=rerun.spent_tokens,
        calls_asked=rerun.asked,
        calls_reused=rerun.reused,
        recorded_cost=Spending.of(recorded_usage),
        new_cost=Spending.of(new_usage),
    )


def _outcome(run: Iterable[Exchange]) -> list[TracedAction]:
    """What lasts: the writes that did not fail, each handover to people, and how the conversation closed."""
    done = (each for exchange in run for each in exchange.done)
    lasting = (each for each in done if each.write or each.kind in ("escalate", "close"))
    return [each for each in lasting if not (each.result and each.result.status == "error")]


def _has_more(actions: list[TracedAction], others: list[TracedAction]) -> bool:
    return any(actions.count(action) > others.count(action) for action in actions)


def _shown(action: TracedAction, hide: Hide) -> str:
    return str(replace(action, values=hide(action.values), text=hide(action.text)))


def _divergence(turn: int, before: Exchange, after: Exchange, hide: Hide) -> Divergence:
    recorded, new = ([_shown(action, hide) for action in exchange.actions] for exchange in (before, after))
    request = hide(describe(before.request))
    return Divergence(turn=turn, request=request, recorded=_marked(recorded, new), new=_marked(new, recorded))


def _marked(lines: list[str], others: list[str]) -> list[DiffLine]:
    matches = SequenceMatcher(None, lines, others, autojunk=False).get_matching_blocks()
    kept = {at for start, _, size in matches for at in range(start, start + size)}
    return [DiffLine(text, at not in kept) for at, text in enumerate(lines)]
