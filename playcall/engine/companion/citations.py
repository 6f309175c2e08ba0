"""Builds an answer's citations while its text streams in.

The model's markers are only hints. They are taken out, checked against what was retrieved, and written
again at the end of their sentence, numbered in the order in which sources are first cited.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from playcall.engine.companion.records import Citation, Source

SUPPORTED = 0.55
"""The share of a sentence's terms that a source must have, for the engine to cite it unasked."""
_MIN_TERMS = 3

_MARKER = r"[\[【]{1,2} ?\d{1,3}(?: ?[,;] ?\d{1,3})* ?[\]】]{1,2}"
_MARKERS = re.compile(rf"[^\S\n]{{0,8}}{_MARKER}")
_PIECE = re.compile(rf"(?P<gap>(?:\s|{_MARKER})+)|.", re.DOTALL)
_UNDECIDED = frozenset("[]【】,; 0123456789")
_CLOSERS = "\"'”’)»」』）*_"
_FULL_WIDTH_STOPS = ("。", "！", "？")
_STOPS = (".", "!", "?", "…", "؟", "।", *_FULL_WIDTH_STOPS)
_UNSPACED = "\u0e00-\u0eff\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TERM = re.compile(rf"(?P<run>[{_UNSPACED}]+)|\d+|[^\W\d{_UNSPACED}]{{3,}}")
_COMMON = re.compile("the|and|for|your?|are|can|our|that|this|with|from|has|have|will|was|not|its|but|they")


@lru_cache(maxsize=256)
def terms(text: str) -> frozenset[str]:
    """Numbers, the beginnings of words, and pairs of characters in scripts that have no spaces."""
    found: set[str] = set()
    for term in _TERM.finditer(text.casefold()):
        if term["run"]:
            found.update(map("".join, pairwise(term[0])))
        elif not _COMMON.fullmatch(term[0]):
            found.add(term[0] if term[0].isdigit() else term[0][:5].removesuffix("s"))
    return frozenset(found)


def support(sentence: str, source: Source) -> float:
    """From 0 to 1. A source does not support a number that it lacks."""
    claimed = terms(sentence)
    missing = claimed - terms(f"{source.title}\n{source.text}")
    if len(claimed) < _MIN_TERMS or any(map(str.isdigit, missing)):
        return 0
    return 1 - len(missing) / len(claimed)


class Citer:
    """What `feed` and `close` give, joined, is `text`, however the model's text was cut into pieces."""

    def __init__(self, retrieved: Sequence[Source]) -> None:
        """`retrieved` is numbered from 1 for the model, and may grow between calls."""
        self.text = ""
        self.sources: list[Source] = []
        self.citations: list[Citation] = []
        self.invented = False
        """The model cited something that was never retrieved."""
        self._retrieved = retrieved
        self._held = ""
        self._start = 0
        self._hints: list[int] = []

    def feed(self, text: str) -> str:
        """Gives what is certain so far. Space and what may become a marker are held back."""
        raw = self._held + text
        certain = len(raw)
        while certain and (raw[certain - 1].isspace() or raw[certain - 1] in _UNDECIDED):
            certain -= 1
        self._held, before = raw[certain:], len(self.text)
        self._take(raw[:certain])
        return self.text[before:]

    def close(self) -> str:
        held, self._held, before = self._held.rstrip(), "", len(self.text)
        self._take(held, last=True)
        self._end_sentence()
        return self.text[before:]

    def _take(self, raw: str, *, last: bool = False) -> None:
        for piece in _PIECE.finditer(raw):
            ending = self.text[-8:].rstrip(_CLOSERS) if len(self.text) > self._start else ""
            if not (gap := piece["gap"]):
                if ending.endswith(_FULL_WIDTH_STOPS) and piece[0] not in (*_CLOSERS, *_STOPS):
                    self._end_sentence()
                self.text += piece[0]
                continue
            trailing = last and piece.end() == len(raw)
            # Markers at the head of a line belong to that line.
            ours, newline, next_line = (gap, "", "") if trailing else gap.partition("\n")
            self._hints += map(int, re.findall(r"\d+", ours))
            if newline or ending.endswith(_STOPS):
                self._end_sentence()
            self._hints += map(int, re.findall(r"\d+", next_line))
            if self.text and not trailing:
                between = self._start == len(self.text)
                self.text += _MARKERS.sub("", gap)
                self._start = len(self.text) if between else self._start

    def _end_sentence(self) -> None:
        sentence, hints, self._hints = self.text[self._start :], self._hints, []
        known = [number - 1 for number in dict.fromkeys(hints) if 0 < number <= len(self._retrieved)]
        self.invented |= len(known) < len(set(hints))
        if sentence and (cited := self._cited(sentence, known)):
            self.sources += [source for source in cited if source not in self.sources]
            positions = tuple(sorted(map(self.sources.index, cited)))
            citation = Citation(start=self._start, end=len(self.text), text=sentence, sources=positions)
            self.citations.append(citation)
            self.text += " " + "".join(f"[{position + 1}]" for position in positions)
        self._start = len(self.text)

    def _cited(self, sentence: str, hinted: list[int]) -> list[Source]:
        """Hints stand, as for an answer in another language, unless another source plainly is the one."""
        scores = [support(sentence, source) for source in self._retrieved]
        if (best := max(scores, default=0)) >= SUPPORTED and all(scores[at] < best / 2 for at in hinted):
            hinted = [scores.index(best)]
        return [self._retrieved[position] for position in hinted]


def without_markers(text: str) -> str:
    return _MARKERS.sub("", text).strip()
