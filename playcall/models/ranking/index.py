"""Lexical and embedding relevance, fused into one score from 0 to 1.

Scores are not rescaled by the best of a query's results, so a fixed floor can tell "no match".
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from playcall.models.ranking.cache import ContentCache
from playcall.models.ranking.embedder import Embedder, Encoder
from playcall.models.ranking.lexical import LexicalIndex

UTTERANCES, PASSAGES = 0.75, 0.55
"""The weight of embeddings. A short text has few words to match; a long one blurs in its vector."""
MAX_QUERY_CHARACTERS = 2000
PATIENCE = 5.0
"""For this many seconds after an index is built, a query waits for embeddings rather than go without."""

_BATCH = 32
_UNRELATED = 0.15
"""Texts that have nothing in common are still about this similar."""
_VARIETY = 0.3
_VARIETY_POOL = 40
_FLUENT = (0.4, 0.7)
"""Embeddings count for nothing below the first fluency, and in full above the second."""
_PRIOR_BYTES = 30
"""A few words say little about their language, so each text counts as this many more bytes of average fluency."""

# One thread for all indexes, so that embedding a large store leaves the other cores to conversations.
_background = ThreadPoolExecutor(1, thread_name_prefix="embedding")


class Hit(NamedTuple):
    position: int
    score: float


class _Embeddings(NamedTuple):
    encoder: Encoder
    fluency: float
    """Of the texts on average."""
    positions: NDArray[np.intp]
    """The texts that the model can read."""
    vectors: NDArray[np.float32]


def _trust(text: str, fluency: float, usual: float) -> float:
    size = len(text.encode(errors="replace"))
    likely = (fluency * size + usual * _PRIOR_BYTES) / (size + _PRIOR_BYTES)
    return min(1, max(0, (likely - _FLUENT[0]) / (_FLUENT[1] - _FLUENT[0])))


class Index:
    """Scores lexically at once, and adds embeddings when all of them have been computed."""

    def __init__(self, lexical: LexicalIndex, weight: float, patience: float) -> None:
        self._weight = weight
        self._lexical = lexical
        self._embeddings: _Embeddings | None = None
        self._embedding: asyncio.Task[None] | None = None
        self._patient_until = time.monotonic() + patience

    @classmethod
    async def build(
        cls,
        texts: Sequence[str],
        embedder: Embedder | None,
        *,
        weight: float = UTTERANCES,
        patience: float = PATIENCE,
        cache: Path | None = None,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Self:
        index = cls(await asyncio.to_thread(LexicalIndex, texts), weight, patience)
        if embedder is not None and texts:
            index._embedding = asyncio.create_task(index._embed(texts, embedder, cache, on_progress))
        return index

    @property
    def complete(self) -> bool:
        """Scores will not change any more."""
        return self._embedding is None or self._embedding.done()

    async def completed(self) -> None:
        if self._embedding:
            await asyncio.shield(self._embedding)

    def close(self) -> None:
        """Stop computing embeddings. The index still answers."""
        if self._embedding:
            self._embedding.cancel()

    async def scores(self, query: str) -> NDArray[np.float32]:
        if self._embedding and not self.complete and (left := self._patient_until - time.monotonic()) > 0:
            await asyncio.wait([self._embedding], timeout=left)
        return await asyncio.to_thread(self._scores, query[:MAX_QUERY_CHARACTERS])

    async def best(
        self, query: str, *, limit: int, floor: float = 0, among: NDArray[np.bool_] | None = None
    ) -> list[Hit]:
        """The best texts, in order. Empty when none reaches the floor."""
        scores = await self.scores(query)
        passing = (scores >= floor) & (scores > 0)
        positions = np.flatnonzero(passing if among is None else passing & among)
        if len(positions) > limit:
            positions = positions[scores[positions] >= np.partition(scores[positions], -limit)[-limit]]
        order = positions[np.argsort(-scores[positions], kind="stable")[:limit]]
        return [Hit(int(position), float(scores[position])) for position in order]

    def trust(self, query: str) -> float:
        """From 0 to 1, how far embeddings count in this query's scores."""
        if not (self._embeddings and query.strip()):
            return 0
        return _trust(query, self._embeddings.encoder.fluency(query), self._embeddings.fluency)

    def varied(self, scores: NDArray[np.float32], count: int) -> NDArray[np.float32]:
        """Rescore so that the best `count` texts do not all say the same (maximal marginal relevance)."""
        if not self._embeddings:
            return scores
        positions, vectors = self._embeddings.positions, self._embeddings.vectors
        rows = np.argsort(-scores[positions], kind="stable")[: count + _VARIETY_POOL]
        pool, vectors = positions[rows], vectors[rows]
        # A text with no vector repeats nothing; one outside the pool is too far down to matter.
        result = scores + _VARIETY
        result[positions] = scores[positions]
        waiting, likeness = scores[pool], np.zeros(len(pool), np.float32)
        for _ in range(min(count, len(pool))):
            worth = waiting + _VARIETY * (1 - likeness)
            pick = worth.argmax()
            result[pool[pick]], waiting[pick] = worth[pick], -np.inf
            likeness = np.maximum(likeness, np.einsum("ij,j->i", vectors, vectors[pick])).clip(0, 1)
        return result / (1 + _VARIETY)

    def _scores(self, query: str) -> NDArray[np.float32]:
        scores = self._lexical.scores(query)
        if self._embeddings and (weight := self._weight * self.trust(query)):
            encoder, _, positions, vectors = self._embeddings
            # einsum stays on this thread, where BLAS would leave a thread spinning on every core.
            similarity = np.einsum("ij,j->i", vectors, encoder.encode(query))
            similarity = ((similarity - _UNRELATED) / (1 - _UNRELATED)).clip(0, 1)
            scores[positions] = weight * similarity + (1 - weight) * scores[positions]
        return scores

    async def _embed(
        self,
        texts: Sequence[str],
        embedder: Embedder,
        folder: Path | None,
        on_progress: Callable[[int, int], None],
    ) -> None:
        run = asyncio.get_running_loop().run_in_executor
        if (encoder := await run(_background, embedder.load)) is None:
            return
        usual, positions = await run(_background, _readable, texts, encoder)
        cache = ContentCache(folder and folder / f"vectors-{encoder.identity}.sqlite")
        vectors = np.empty((0, 0), np.float32)
        for start in range(0, len(positions), _BATCH):
            batch = [texts[position] for position in positions[start : start + _BATCH]]
            rows = await run(_background, _vectors, batch, encoder, cache)
            if not start:
                vectors = np.empty((len(positions), len(rows[0])), np.float32)
            vectors[start : start + len(rows)] = rows
            on_progress(start + len(rows), len(positions))
        if positions:
            self._embeddings = _Embeddings(encoder, usual, np.array(positions), vectors)


def _readable(texts: Sequence[str], encoder: Encoder) -> tuple[float, list[int]]:
    fluencies = [encoder.fluency(text[:400]) for text in texts]
    usual = sum(fluencies) / len(texts)
    trusts = (_trust(text, fluency, usual) for text, fluency in zip(texts, fluencies, strict=True))
    return usual, [position for position, trust in enumerate(trusts) if trust > 1 / 3]


def _vectors(texts: list[str], encoder: Encoder, cache: ContentCache) -> list[NDArray[np.float32]]:
    contents = [text.encode(errors="replace") for text in texts]
    rows = cache.results(contents, lambda position: encoder.encode(texts[position]).tobytes())
    return [np.frombuffer(row, np.float32) for row in rows]
