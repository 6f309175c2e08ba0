"""BM25 over words and their character n-grams, which needs no stemmer, dictionary or download.

Only words have postings. An n-gram's postings are those of the words that hold it, merged when a query asks,
which keeps the index small and quick to build.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from playcall.models.ranking.words import RUN, words_of

SATURATION = 0.8
LENGTH_PENALTY = 0.75
GRAM = 4
WORD_WEIGHT = 0.3
GRAM_DISCOUNT = 0.25
"""Keeps a long word, with its many n-grams, from outweighing several short ones."""
UNSEEN_TEXTS = 10
"""Added to the count of texts. Among two or three, every word that occurs at all would seem common."""
NOVELTY_DISCOUNT = 0.6
"""A few short texts lack even common words, so a term that they all lack counts for less."""
MISSING_WEIGHT = 0.4
"""Outside ASCII, a term that no text has is often an inflection, or a pair that straddles two words."""
MAX_POSTINGS = 1_500_000
"""A query reads its rarest terms first and stops here. What is left is too common to change the order."""


def _terms(word: str) -> Iterator[tuple[str, float]]:
    """The word itself and its parts, each with its weight."""
    if RUN.match(word):
        yield word[0], 1
        if len(word) > 1:
            yield word, 1
        return
    padded = f" {word[:40]} "
    yield f"={word}", WORD_WEIGHT
    grams = dict.fromkeys(padded[at : at + GRAM] for at in range(max(1, len(padded) - GRAM + 1)))
    for gram in grams:
        yield gram, len(grams) ** -GRAM_DISCOUNT


class LexicalIndex:
    def __init__(self, texts: Iterable[str]) -> None:
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        tokens, lengths = array("q"), []
        for text in texts:
            words = words_of(text)
            tokens.extend(map(numbers.__getitem__, words))
            lengths.append(len(words))
        self.size = len(lengths)
        stride = max(1, self.size)
        pairs = np.array(tokens) * stride + np.repeat(np.arange(self.size), lengths)
        pairs, counts = np.unique(pairs, return_counts=True)
        self._texts = (pairs % stride).astype(np.int32)
        self._starts: list[int] = np.searchsorted(pairs, np.arange(len(numbers) + 1) * stride).tolist()
        relative = np.array(lengths) / max(1, sum(lengths) / stride)
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * relative)
        self._counts = (counts / damping[self._texts]).astype(np.float32)
        # The share of words seen only once estimates how often a fitting query will hold a new one.
        novelty = np.count_nonzero(np.bincount(np.frombuffer(tokens, np.int64)) == 1) / max(1, len(tokens))
        self._missing = float(1 - NOVELTY_DISCOUNT * novelty)
        self._holders: dict[str, list[int]] = {}
        self._postings: dict[str, int] = {}
        for word, number in numbers.items():
            postings = self._starts[number + 1] - self._starts[number]
            for term, _ in _terms(word):
                self._holders.setdefault(term, []).append(number)
                self._postings[term] = self._postings.get(term, 0) + postings

    def scores(self, query: str) -> NDArray[np.float32]:
        """For each text, from 0 to 1, its share of the highest score that the query could give."""
        weights = dict(term for word in words_of(query) for term in _terms(word))
        scores = np.zeros(self.size, np.float32)
        possible, allowance = 0.0, MAX_POSTINGS
        for term in sorted(weights, key=lambda term: self._postings.get(term, 0)):
            if allowance < 0:
                break
            allowance -= self._postings.get(term, 0)
            texts, counts = self._read(term)
            weight = weights[term] * math.log((self.size + UNSEEN_TEXTS) / (len(texts) + 0.5))
            missing = self._missing if term.isascii() else min(self._missing, MISSING_WEIGHT)
            possible += weight if len(texts) else weight * missing
            scores[texts] += weight * counts / (counts + 1)
        return scores / (possible or 1)

    def _read(self, term: str) -> tuple[NDArray[np.integer], NDArray[np.number]]:
        """The texts that hold a term, and how often, allowing for their length."""
        spans = [slice(self._starts[word], self._starts[word + 1]) for word in self._holders.get(term, ())]
        if len(spans) < 2:
            span = spans[0] if spans else slice(0)
            return self._texts[span], self._counts[span]
        counts = np.bincount(
            np.concatenate([self._texts[span] for span in spans]),
            np.concatenate([self._counts[span] for span in spans]),
        )
        texts = np.flatnonzero(counts > 0)
        return texts, counts[texts]
