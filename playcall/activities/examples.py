"""Chooses the examples for a model call, ranking them only when they do not all fit."""

import asyncio
from array import array
from collections import OrderedDict
from collections.abc import Sequence

from playcall.activities.ranking.embedder import Embedder
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.messages import Message, UserMessage
from playcall.playbooks.release import Release
from playcall.playbooks.selection import Selection, needs_scores, select_examples
from playcall.playbooks.word_match import TURNS

MAX_INDEXES = 64
MAX_QUERIES = 128
"""Scores kept for each index, so that the model calls of one turn rank once."""
_MESSAGE_CHARACTERS = 400


def _text_of(example: Example) -> str:
    """The customer's side alone, because that is what a query holds."""
    said = [action.user for action in example.actions if action.user]
    return "\n".join(filter(None, [example.description, example.input_summary, *said])) or example.name


def _recent(conversation: Sequence[Message], *, is_child: bool) -> tuple[str, ...]:
    """What the customer has said lately, newest first. A child's opening note stands for what came before."""
    heard = [message for message in conversation if isinstance(message, UserMessage)]
    texts = [message.text for message in heard if not message.note]
    if heard and heard[0].note and (is_child or not texts):
        texts.insert(0, heard[0].text)
    return tuple(text[:_MESSAGE_CHARACTERS] for text in reversed(texts[-TURNS:]))


class _Ranking:
    """One playbook's dynamic examples. No other example has any effect on a score."""

    def __init__(self, examples: Sequence[Example], embedder: Embedder | None) -> None:
        from playcall.activities.ranking.index import Index

        self._size = len(examples)
        self._positions = [at for at, example in enumerate(examples) if example.selection == "dynamic"]
        texts = [_text_of(examples[position]) for position in self._positions]
        self._index = asyncio.create_task(Index.build(texts, embedder))
        self._known: dict[tuple[str, ...], Sequence[float]] = {}

    async def scores(self, recent: tuple[str, ...]) -> Sequence[float]:
        if (known := self._known.get(recent)) is not None:
            return known
        index = await asyncio.shield(self._index)
        found = await index.scores("\n".join(recent))
        if len(recent) > 1:
            # The newest message may change the subject, or may be a bare "yes": it gets half the say.
            found = (found + await index.scores(recent[0])) / 2
        scores = array("f", bytes(4 * self._size))
        for position, score in zip(self._positions, found.tolist(), strict=True):
            scores[position] = score
        if index.complete:
            if len(self._known) >= MAX_QUERIES:
                del self._known[next(iter(self._known))]
            self._known[recent] = scores
        return scores

    def close(self) -> None:
        self._index.add_done_callback(lambda built: None if built.cancelled() else built.result().close())


class ExampleChooser:
    def __init__(self, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._rankings: OrderedDict[tuple[str, str], _Ranking] = OrderedDict()

    async def choose(
        self,
        release: Release,
        playbook_name: str,
        *,
        costs: Sequence[int],
        conversation: Sequence[Message],
        first_message: str,
        language: str,
        budget: int,
    ) -> Selection:
        """`costs` has the tokens of each of the playbook's examples, and `budget` is for all of them."""
        agent, examples = release.agent, release.playbooks[playbook_name].examples
        limit, scores = agent.model.dynamic_examples, None
        if needs_scores(
            examples, costs, language=language, default_language=agent.language, budget=budget, limit=limit
        ):
            recent = _recent(conversation, is_child=playbook_name != agent.start) or (first_message,)
            scores = await self._ranking(release, playbook_name).scores(recent)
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
        while self._rankings:
            self._rankings.popitem()[1].close()

    def _ranking(self, release: Release, playbook_name: str) -> _Ranking:
        key = (release.id, playbook_name)
        if key not in self._rankings:
            self._rankings[key] = _Ranking(release.playbooks[playbook_name].examples, self._embedder)
            if len(self._rankings) > MAX_INDEXES:
                self._rankings.popitem(last=False)[1].close()
        self._rankings.move_to_end(key)
        return self._rankings[key]
