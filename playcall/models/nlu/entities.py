"""Finds an agent's own entities, and assigns the mentions in a text to parameters."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from playcall.core.languages import languages_for
from playcall.core.patterns import pattern
from playcall.models.nlu.system_entities import FINDERS, CustomerText, EntityMatch, Finder, as_typed
from playcall.models.ranking.words import words_of
from playcall.playbooks.definitions.intent import EntityWords
from playcall.playbooks.flows.records import Mention, Slot
from playcall.playbooks.release import Release

NEAR = 80
"""The least similarity, of 100, at which a fuzzy entity takes a spelling: one typo in five letters."""

# Chinese and Japanese have no spaces, so each of their characters is a token.
_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+[+#]*")

Words = TypeVar("Words")


def in_language(
    release: Release, default: Words, translations: Mapping[str, Words], language: str
) -> list[Words]:
    """The default words count as the agent's language, so that `en-GB` does not take their place for `en`."""
    written = {release.agent.language: default, **translations}
    return [written[tag] for tag in sorted(languages_for(language, set(written)))] or [default]


def _key(token: str) -> str:
    return "".join(words_of(token)[:1]) + token[len(token.rstrip("+#")) :]


class _Vocabulary:
    def __init__(self, written: Sequence[EntityWords], *, fuzzy: bool) -> None:
        self._patterns = [pattern(source) for words in written for source in words.patterns]
        self._fuzzy = fuzzy
        self._values: dict[str, str | None] = {}
        for words in written:
            values = words.values if isinstance(words.values, dict) else {value: [] for value in words.values}
            phrases = [(synonym, value) for value, synonyms in values.items() for synonym in synonyms]
            for phrase, value in (*phrases, *((v, v) for v in values), *((p, None) for p in words.exclude)):
                self._values[" ".join(map(_key, _TOKEN.findall(phrase)))] = value
        self._phrases = list(self._values)
        self._longest = max((phrase.count(" ") + 1 for phrase in self._phrases), default=0)

    def find(self, reading: CustomerText) -> Iterator[EntityMatch]:
        text = reading.text
        for found in (found for expression in self._patterns for found in expression.finditer(text)):
            # Nine digits out of ten are someone else's account number.
            if found[0] and not any(_splits_word(text, at) for at in found.span()):
                yield EntityMatch(found.start(), found.end(), found[0])
        tokens = list(_TOKEN.finditer(text))
        keys = [_key(token[0]) for token in tokens]
        first = 0
        while first < len(tokens):
            ends = range(min(first + self._longest, len(keys)), first, -1)
            runs = {" ".join(keys[first:end]): end for end in ends}
            exact = (run for run in runs if run in self._values)
            phrase, run = next(((run, run) for run in exact), None) or self._nearest(list(runs))
            if run and (value := self._values[phrase]) is not None:
                yield EntityMatch(tokens[first].start(), tokens[runs[run] - 1].end(), value)
            first = runs[run] if run else first + 1

    def _nearest(self, runs: list[str]) -> tuple[str, str]:
        """A known phrase, and the run of words that spells it nearly. Codes with digits must be exact."""
        if not self._fuzzy:
            return "", ""
        from rapidfuzz import fuzz, process

        near = [
            (found[1], found[0], run)
            for run in runs
            if len(run) > 3 and not re.search(r"\d", run)
            if (found := process.extractOne(run, self._phrases, scorer=fuzz.ratio, score_cutoff=NEAR))
            if found[0].count(" ") >= run.count(" ")
        ]
        return max(near)[1:] if near else ("", "")


def _splits_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1 : at + 1].isascii() and text[at - 1 : at + 1].isalnum()


@lru_cache(maxsize=512)
def finder_of(release: Release, entity: str, language: str) -> Finder | None:
    """None for an entity that may be any text."""
    if (own := release.entities.get(entity)) is None:
        return FINDERS.get(entity)
    written: list[EntityWords] = in_language(release, own, own.languages, language)
    return _Vocabulary(written, fuzzy=own.fuzzy).find


def mention_of(slot: Slot, found: Sequence[EntityMatch], text: str) -> Mention:
    values = [each.value for each in found]
    original = text[found[0].start : found[-1].end]
    return Mention(original=original, resolved=values if slot.is_list else values[0])


def read_whole(release: Release, slot: Slot, reading: CustomerText) -> Mention | None:
    """The slot's value, if the text is that and nothing else."""
    text = reading.text
    if finder := finder_of(release, slot.entity, reading.language):
        found = [each for each in finder(reading) if not words_of(f"{text[: each.start]} {text[each.end :]}")]
    else:
        found = [EntityMatch(0, len(text), as_typed(slot.entity, text))]
    return mention_of(slot, found[:1], text) if found else None


def fill(
    release: Release,
    slots: Sequence[Slot],
    reading: CustomerText,
    cues: Mapping[str, set[str]],
    asked: str = "",
) -> dict[str, Mention]:
    """Gives each mention to one slot at most.

    `cues` holds the words that come before a slot's value, such as `from` and `to`. Without them, a slot
    stays empty when the text offers it two values.
    """
    text = reading.text
    mentions: dict[str, Mention] = {}
    taken: list[EntityMatch] = []
    # The 3 of "March 3" belongs to the date.
    for entity in sorted(dict.fromkeys(slot.entity for slot in slots), key=lambda name: "number" in name):
        if (finder := finder_of(release, entity, reading.language)) is None:
            continue
        free = [
            new
            for new in finder(reading)
            if all(new.end <= old.start or old.end <= new.start for old in taken)
        ]
        siblings = [slot for slot in slots if slot.entity == entity]
        before = [(words_of(text[: each.start]) or [""])[-1] for each in free]
        for slot in siblings:
            claimed = {word for other in siblings if other != slot for word in cues.get(other.name, ())}
            own = cues.get(slot.name, set()) - claimed
            cued = [each for each, word in zip(free, before, strict=True) if word in own]
            plain = [each for each, word in zip(free, before, strict=True) if word not in claimed]
            found = [each for each in (plain if slot.is_list else cued or plain) if each not in taken]
            if slot.name != asked:  # "The big one" orders no quantity.
                found = [each for each in found if each.value != 1 or not text[each.start].isalpha()]
            if found and (slot.is_list or all(each.value == found[0].value for each in found)):
                mentions[slot.name] = mention_of(slot, found, text)
                taken += found
    return mentions
