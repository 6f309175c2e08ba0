"""Chooses the examples for a model call, ranking them only when they do not all fit."""

import asyncio
from collections.abc import Sequence
from typing import Any

from playcall.core.lru_cache import LruCache
from playcall.core.model_messages import PromptMessage, UserMessage
from playcall.models.ranking.embedder import Embedder
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.release import Release
from playcall.playbooks.selection import Selection, examples_to_score, select_examples
from playcall.playbooks.word_match import TURNS

MAX_INDEXES = 64
MAX_MESSAGES = 256
"""Scores kept for each index, so that a message is ranked once however many calls and turns it is part of."""
_MESSAGE_CHARACTERS = 500
_FULL_MESSAGE_BYTES = 40
"""A shorter message, such as "yes", has less weight in the ranking."""
_DECAY = 0.5
"""A message's weight, relative to the one after it."""


def _text_of(example: Example) -> str:
    """The customer's side alone, because that is what a query holds."""
    said = [action.user for action in example.actions if action.user]
    return "\n".join(filter(None, [example.description, example.input_summary, *said])) or example.name


def _recent(conversation: Sequence[PromptMessage], *, is_child: bool) -> tuple[str, ...]:
    """What the customer has said lately, newest first. A child's opening note stands for what came before."""
    heard = [message for message in conversation if isinstance(message, UserMessage)]
    texts = [message.text for message in heard if not message.note]
    if heard and heard[0].note and (is_child or not texts):
        texts.insert(0, heard[0].text)
    return tuple(text[:_MESSAGE_CHARACTERS] for text in reversed(texts[-TURNS:]))


class _Ranking:
    """The dynamic examples of one playbook in one language. No other example has any effect on a score."""

    def __init__(self, examples: Sequence[Example], positions: list[int], embedder: Embedder | None) -> None:
        from playcall.models.ranking.index import Index

        self._size, self._positions = len(examples), positions
        self._index = asyncio.create_task(Index.build([_text_of(examples[at]) for at in positions], embedder))
        self._known: LruCache[str, Any] = LruCache(MAX_MESSAGES)

    async def scores(self, recent: tuple[str, ...], limit: int) -> list[float]:
        import numpy as np

        index = self._index.result() if self._index.done() else await asyncio.shield(self._index)
        rows, weights = [], []
        for age, text in enumerate(recent):
            if (row := self._known.get(text)) is None:
                final = index.complete
                row = await index.scores(text)
                if final:
                    self._known.put(text, row)
            rows.append(row)
            size = min(1 + len(text.encode(errors="replace")), _FULL_MESSAGE_BYTES)
            weights.append(size**2 * _DECAY**age)
        scores = np.zeros(self._size)
        scores[self._positions] = index.varied(np.average(rows, axis=0, weights=weights), limit)
        return list(scores.tolist())

    def close(self) -> None:
        self._index.add_done_callback(lambda built: None if built.cancelled() else built.result().close())


class ExampleChooser:
    def __init__(self, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._rankings = LruCache[tuple[object, ...], _Ranking](MAX_INDEXES, _Ranking.close)

    async def choose(
        self,
        release: Release,
        playbook_name: str,
        *,
        costs: Sequence[int],
        conversation: Sequence[PromptMessage],
        first_message: str,
        language: str,
        budget: int,
    ) -> Selection:
        """`costs` has the tokens of each of the playbook's examples, and `budget` is for all of them."""
        agent, examples = release.agent, release.playbooks[playbook_name].examples
        limit, scores = agent.model.dynamic_examples, None
        if positions := examples_to_score(
            examples, costs, language=language, default_language=agent.language, budget=budget, limit=limit
        ):
            recent = _recent(conversation, is_child=playbook_name != agent.start) or (first_message,)
            key = release.id, playbook_name, *positions
            if (ranking := self._rankings.get(key)) is None:
                ranking = self._rankings.put(key, _Ranking(examples, positions, self._embedder))
            scores = await ranking.scores(recent, limit)
        return select_examples(
            examples,
            costs=costs,
            scores=scores,
            conversation=conversation,
            first_message=first_message,
            language=language,
            default_language=agent.language,
            budget=budget,
            limit=limit,
        )

    def close(self) -> None:
        """Stop any embedding that is still going on."""
        self._rankings.clear()
