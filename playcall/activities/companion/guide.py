"""Gives guidance: first the entry is chosen, then the next step and a reply are written from it alone."""

import asyncio

from msgspec.structs import replace

from playcall.activities.companion.inquiry import MAX_MODEL_CALLS, Inquiry
from playcall.core.lru_cache import LruCache
from playcall.core.model_messages import ModelMessage
from playcall.engine.companion import entries, guidance, prompts
from playcall.engine.companion.records import ChosenEntry, Suggestion
from playcall.engine.companion.setup import tools_of
from playcall.models.protocol import ModelError
from playcall.models.ranking.embedder import Embedder
from playcall.models.ranking.index import Index
from playcall.playbooks.release import Release
from playcall.store.companion_jobs import PEOPLE

_MAX_INDEXES = 32
_SILENCE = ModelMessage()


class Guide:
    def __init__(self, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._indexes: LruCache[tuple[Release, str], Index] = LruCache(_MAX_INDEXES, Index.close)
        self._building = asyncio.Lock()

    def close(self) -> None:
        self._indexes.clear()

    async def suggest(self, inquiry: Inquiry) -> Suggestion | None:
        """When the model fails, the person still gets the likeliest entry's steps."""
        release, situation, causes = inquiry.release, inquiry.situation, inquiry.job.causes
        known = entries.entries_of(release, situation.profile)
        general = entries.is_triggered(inquiry.companion.trigger, causes)
        triggered = general or any(entries.is_triggered(entry.trigger, causes) for entry in known)
        if not (triggered and situation.transcript and situation.owner in PEOPLE):
            return None
        scores = await self._scores(release, situation.profile, entries.topic(situation))
        candidates = entries.shortlist(situation, known, scores, causes)
        likeliest = entries.likeliest(situation, candidates, dict(zip(known, scores, strict=True)))
        draft = self._draft(inquiry, *guidance.chosen(_SILENCE, candidates, likeliest))
        try:
            await inquiry.open_model()
            if entries.needs_choosing(situation, candidates):
                choice = await inquiry.think(
                    prompts.choosing(inquiry.companion, situation, candidates, inquiry.budget)
                )
                draft = self._draft(inquiry, *guidance.chosen(choice, candidates, likeliest))
            if not (draft.entry or general):
                return None
            message = await _write(inquiry, draft)
        except ModelError as error:
            draft, message = replace(draft, error=f"The model failed: {error}"), _SILENCE
        draft = replace(draft, sources=tuple(inquiry.retrieved), calls=tuple(inquiry.uses))
        return guidance.news(guidance.completed(draft, message), situation)

    def _draft(self, inquiry: Inquiry, entry: ChosenEntry | None, reason: str) -> Suggestion:
        situation = inquiry.situation
        step = entries.first_open_step(inquiry.release, entry, situation) if entry else 0
        return Suggestion(
            id=inquiry.job.record,
            index=0,
            message=situation.transcript[-1].id,
            entry=entry,
            step=step,
            reason=reason or entries.why(situation, entry, step),
        )

    async def _scores(self, release: Release, profile: str, topic: str) -> list[float]:
        if not (known := entries.entries_of(release, profile)):
            return []
        async with self._building:
            if (index := self._indexes.get((release, profile))) is None:
                texts = list(map(entries.ranked_text, known))
                index = self._indexes.put((release, profile), await Index.build(texts, self._embedder))
        return list(map(float, await index.scores(topic)))


async def _write(inquiry: Inquiry, draft: Suggestion) -> ModelMessage:
    companion, situation, entry = inquiry.companion, inquiry.situation, draft.entry
    tools = tools_of(inquiry.release, companion, "proactive", entry.tools if entry else ())
    await inquiry.search(
        tools, "\n".join(filter(None, [entry.condition if entry else "", *situation.said("customer")[-2:]]))
    )
    prompt = prompts.guiding(
        companion, situation, tools, entry, draft.step, inquiry.retrieved, inquiry.budget
    )
    for _ in range(MAX_MODEL_CALLS - 1):
        message = await inquiry.think(prompt)
        if not message.calls:
            break
        if guidance.arguments_of(message, prompts.SUGGEST) is not None:
            waiting = [call for call in message.calls if call.name in tools and tools[call.name].waits]
            await inquiry.follow_up(prompt, tools, replace(message, calls=tuple(waiting)))
            break
        prompt = await inquiry.follow_up(prompt, tools, message)
    return message
