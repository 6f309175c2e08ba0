"""Gives guidance: first the entry is chosen, then the next step and a reply are written from it alone."""

import asyncio

from msgspec.structs import replace

from playcall.activities.companion.job_runner import JobRunner
from playcall.core.lru_cache import LruCache
from playcall.core.model_messages import ModelMessage
from playcall.engine.companion import entries, guidance, prompts
from playcall.engine.companion.records import ChosenEntry, Suggestion
from playcall.engine.companion.setup import tools_of
from playcall.engine.companion.tool_loop import ToolLoop
from playcall.models.protocol import ModelError
from playcall.models.ranking.embedder import Embedder
from playcall.models.ranking.index import Index
from playcall.playbooks.release import Release
from playcall.store.companion_jobs import PEOPLE

_MAX_INDEXES = 32
_NO_ANSWER = ModelMessage()


class Guide:
    def __init__(self, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._indexes: LruCache[tuple[Release, str], Index] = LruCache(_MAX_INDEXES, Index.close)
        self._building = asyncio.Lock()

    def close(self) -> None:
        self._indexes.clear()

    async def suggest(self, runner: JobRunner) -> Suggestion | None:
        """When the model fails, the person still gets the likeliest entry's steps."""
        loop = runner.loop
        release, situation, causes = loop.release, loop.situation, loop.job.causes
        known = entries.entries_of(release, situation.profile)
        general = entries.is_triggered(loop.companion.trigger, causes)
        triggered = general or any(entries.is_triggered(entry.trigger, causes) for entry in known)
        if not (triggered and situation.transcript and situation.owner in PEOPLE):
            return None
        scores = await self._scores(release, situation.profile, entries.topic(situation))
        candidates = entries.shortlist(situation, known, scores, causes)
        likeliest = entries.likeliest(situation, candidates, dict(zip(known, scores, strict=True)))
        draft = _draft(loop, *guidance.chosen(_NO_ANSWER, candidates, likeliest))
        try:
            await runner.open_model()
            if entries.needs_choosing(situation, candidates):
                prompt = prompts.choosing(loop.companion, situation, candidates, loop.budget)
                draft = _draft(loop, *guidance.chosen(await runner.call_model(prompt), candidates, likeliest))
            if not (draft.entry or general):
                return None
            message = await _write(runner, draft.entry, draft.step)
        except ModelError as error:
            draft, message = replace(draft, error=f"The model failed: {error}"), _NO_ANSWER
        draft = replace(draft, sources=tuple(loop.retrieved), calls=tuple(loop.uses))
        return guidance.if_new(guidance.completed(draft, message), situation)

    async def _scores(self, release: Release, profile: str, topic: str) -> list[float]:
        if not (known := entries.entries_of(release, profile)):
            return []
        async with self._building:
            if (index := self._indexes.get((release, profile))) is None:
                texts = list(map(entries.ranked_text, known))
                index = self._indexes.put((release, profile), await Index.build(texts, self._embedder))
        return list(map(float, await index.scores(topic)))


def _draft(loop: ToolLoop, entry: ChosenEntry | None, reason: str) -> Suggestion:
    id, situation = loop.job.record, loop.situation
    step = entries.first_open_step(loop.release, entry, situation) if entry else 0
    reason = reason or entries.why(situation, entry, step)
    return Suggestion(id=id, index=0, message=situation.latest, entry=entry, step=step, reason=reason)


async def _write(runner: JobRunner, entry: ChosenEntry | None, step: int) -> ModelMessage:
    loop, companion, situation = runner.loop, runner.loop.companion, runner.loop.situation
    loop.tools = tools_of(loop.release, companion, "proactive", entry.tools if entry else ())
    topic = [entry.condition if entry else "", *situation.said("customer")[-2:]]
    await runner.search("\n".join(filter(None, topic)))
    prompt = prompts.guiding(companion, situation, loop.tools, entry, step, loop.retrieved, loop.budget)
    return await runner.converse(prompt)
