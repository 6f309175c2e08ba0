"""What a customer's text means on a page: an intent, values for the form, or nothing."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from playcall.core.lru_cache import LruCache
from playcall.core.patterns import pattern
from playcall.models.nlu.entities import fill, finder_of, in_language, read_whole
from playcall.models.nlu.system_entities import CustomerText
from playcall.models.ranking.embedder import Embedder
from playcall.models.ranking.index import MAX_QUERY_CHARACTERS, Index
from playcall.models.ranking.words import words_of
from playcall.playbooks.definitions.intent import MARK, IntentWords
from playcall.playbooks.flows.records import Mention, NluRequest, NluResult, Slot
from playcall.playbooks.release import Release

THRESHOLD = 0.4
BY_WORDS = 0.15
"""The score by words alone that is worth as much as `THRESHOLD` with embeddings."""
SURE = 0.9
"""The confidence that an intent needs to be chosen for text that also answers the form's question."""

_MAX_INDEXES = 32
_SHORT = 6
_GAP = r"[^\pL\pN]*"
_NEGATION = re.compile(
    r"n['’]t\b|\b(?:no|not|nope|nah|never|cannot|dont|cant|wont|didnt|doesnt|isnt|hasnt|havent"
    r"|non|pas|jamais|nein|nicht|keine?n?|nunca|não|nao|nee|niet)\b",
    re.IGNORECASE,
)


class _Phrases:
    """A release's training phrases in one language."""

    def __init__(self, release: Release, language: str) -> None:
        self.release = release
        self.texts: list[str] = []
        self.spans: dict[str, slice] = {}
        self.exact: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
        self.templates: defaultdict[str, list[str]] = defaultdict(list)
        self.cues: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self.negated: set[str] = set()
        for name, intent in release.intents.items():
            written: list[IntentWords] = in_language(release, intent, intent.languages, language)
            first = len(self.texts)
            for phrase in (phrase for words in written for phrase in words.phrases):
                self._add(name, phrase)
            self.spans[name] = slice(first, len(self.texts))
        self.lengths = np.array([len(words_of(text)) for text in self.texts])

    def _add(self, intent: str, phrase: str) -> None:
        self.texts.append(text := MARK.sub(r"\1", phrase))
        self.exact[intent].add(tuple(words_of(text)) or (text,))
        if _NEGATION.search(text):
            self.negated.add(intent)
        for mark in MARK.finditer(phrase):
            self.cues[intent][mark[2]].update(words_of(phrase[: mark.start()])[-1:])
        if MARK.search(phrase):
            self.templates[intent].append(phrase)

    def slots(self, intent: str) -> dict[str, Slot]:
        parameters = self.release.intents[intent].parameters
        return {name: Slot(name=name, entity=p.entity, is_list=p.is_list) for name, p in parameters.items()}

    def by_template(self, intent: str, reading: CustomerText) -> tuple[dict[str, Mention], bool] | None:
        """The parameters, if the text is a phrase with other values in its marks, and if all have a type."""
        slots = self.slots(intent)
        for phrase in self.templates.get(intent, ()):
            pieces = MARK.split(phrase)
            words = [_GAP.join(re.findall(r"[^\W_]+", piece)) for piece in pieces[::3]]
            edged = [rf"{_GAP}\b{part}\b[\s,:]*" if part.isascii() and part else part for part in words]
            if found := pattern(rf"(?is){'(.+?)'.join(edged)}[\s.!?]*").fullmatch(reading.text):
                mentions: dict[str, Any] = {
                    name: read_whole(self.release, slots[name], reading._replace(text=value.strip()))
                    for name, value in zip(pieces[2::3], found.groups(), strict=True)
                }
                if None not in mentions.values():
                    entities = (slots[name].entity for name in mentions)
                    return mentions, all(finder_of(self.release, each, reading.language) for each in entities)
        return None


class Understander:
    """Keeps the indexes of the releases that it served last."""

    def __init__(self, embedder: Embedder | None, cache: Path | None = None) -> None:
        self._embedder, self._cache = embedder, cache
        self._built = LruCache[object, asyncio.Task[tuple[_Phrases, Index]]](_MAX_INDEXES, _close)

    async def understand(self, release: Release, asked: NluRequest, language: str) -> NluResult:
        reading = CustomerText(asked.text.strip()[:MAX_QUERY_CHARACTERS], language, release.agent.time_zone)
        heard = NluResult()
        if asked.intents:
            phrases, index = await self.prepare(release, language)
            scores = await index.scores(reading.text)
            trust = index.trust(reading.text)
            # By words alone, "yes" would be much like "yes but only half".
            share = (2 * phrases.lengths / max(1, len(words_of(reading.text)))).clip(0, 1) ** (2 - 2 * trust)
            scale = share * THRESHOLD / (BY_WORDS + (THRESHOLD - BY_WORDS) * trust)
            heard = await asyncio.to_thread(_best_intent, phrases, asked.intents, reading, scores * scale)
        return await asyncio.to_thread(_decide, release, asked, reading, heard)

    async def prepare(self, release: Release, language: str) -> tuple[_Phrases, Index]:
        key = release, language
        if (building := self._built.get(key)) is None:
            building = self._built.put(key, asyncio.create_task(self._build(release, language)))
        return await asyncio.shield(building)

    def close(self) -> None:
        self._built.clear()

    async def _build(self, release: Release, language: str) -> tuple[_Phrases, Index]:
        phrases = await asyncio.to_thread(_Phrases, release, language)
        return phrases, await Index.build(phrases.texts, self._embedder, cache=self._cache)


def _close(building: asyncio.Task[tuple[_Phrases, Index]]) -> None:
    if building.done() and not building.cancelled() and not building.exception():
        building.result()[1].close()


def _decide(release: Release, asked: NluRequest, reading: CustomerText, heard: NluResult) -> NluResult:
    answers = _answers(release, asked, reading)
    needed = THRESHOLD if asked.threshold is None else asked.threshold
    if asked.asked and asked.asked.name in answers:
        needed = max(needed, SURE)
    if heard.intent and heard.confidence >= needed and not release.intents[heard.intent].negative:
        return heard
    return NluResult(confidence=heard.confidence, mentions=answers)


def _answers(release: Release, asked: NluRequest, reading: CustomerText) -> dict[str, Mention]:
    if asked.asked is None:
        return fill(release, asked.others, reading, {})
    if finder_of(release, asked.asked.entity, reading.language) is None:
        reading = reading._replace(text=asked.text.strip())  # Any text is a value, however long.
    if whole := read_whole(release, asked.asked, reading):
        return {asked.asked.name: whole}
    return fill(release, [asked.asked, *asked.others], reading, {}, asked.asked.name)


def _best_intent(
    phrases: _Phrases, in_scope: Collection[str], reading: CustomerText, scores: Any
) -> NluResult:
    release = phrases.release
    names = [*in_scope, *(name for name, intent in release.intents.items() if intent.negative)]
    words = tuple(words_of(reading.text)) or (reading.text,)
    # In a short text, one word that no phrase has, as in "yes please", takes much off the score.
    size = len(words) if len(words) <= _SHORT else 0
    halves = {
        words[start:end] for end in range(size + 1) for start in range(end) if 2 * (end - start) >= size
    }
    negated = bool(_NEGATION.search(reading.text))
    templated = {name: found for name in names if (found := phrases.by_template(name, reading))}

    def confidence(name: str) -> float:
        if words in phrases.exact[name] or (name in templated and templated[name][1]):
            return 1
        # "I do not want a refund" is very like "I want a refund", by words and by embeddings.
        if negated and name not in phrases.negated:
            return 0
        least = THRESHOLD if name in templated or not halves.isdisjoint(phrases.exact[name]) else 0
        score = float(scores[phrases.spans[name]].max(initial=least))
        # Compressed into the range below 1, so that the order stays and only an exact phrase is certain.
        return round(score if score <= SURE else 1 - (1 - SURE) * SURE / score, 3)

    best = max(names, key=confidence)
    if not confidence(best):
        return NluResult()
    mentions = fill(release, list(phrases.slots(best).values()), reading, phrases.cues[best])
    mentions |= templated[best][0] if best in templated else {}
    return NluResult(intent=best, confidence=confidence(best), mentions=mentions)
