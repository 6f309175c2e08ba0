"""What a conversation is found by, and what a query asks for."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from playcall.core.journal import EventKind, JournalEvent
from playcall.core.masking import Masker
from playcall.engine.events import InvocationEnded, Invoked, readable_body
from playcall.engine.records.requests import Reply, Turn
from playcall.models.ranking.words import words_of

KINDS = (EventKind.TURN, EventKind.REPLY, EventKind.INVOKED, EventKind.RETURNED)

_COMPOUND = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?:[-_.@+/\u2010\u2011][a-z0-9]++)+")


def of_words(text: str) -> set[str]:
    """Parts of an id or address must also be neighbours, so that `A-1001` does not find "a B-1001"."""
    terms = set(words_of(text))
    for compound in _COMPOUND.findall(_folded(text)):
        terms.update(map(" ".join, pairwise(words_of(compound))))
    return terms


def of_value(name: str, value: str) -> str:
    """With an empty name, the value of any parameter."""
    return f"\0{_folded(name)}\0{_folded(value)}"


def of_playbook(name: str) -> str:
    return f"\1{_folded(name)}"


def of_entry(kind: str, content: object, masker: Masker | None = None) -> set[str]:
    """What the customer saw and said, and the parameters: never notes, prompts or tool data.

    The body is masked after it has been read, since a token in place of a tag or a state would make it unreadable.
    """
    terms, texts = set[str](), list[str]()
    match body := readable_body(JournalEvent(kind=kind, actor="", at=0, body=content)):
        case Turn():
            texts, groups = [body.text], [body.parameters, body.trusted]
        case Reply():
            texts, groups = [message.text for message in body.messages], [body.parameters]
        case Invoked(entry=entry):
            terms, groups = {of_playbook(entry.name)}, [entry.inputs]
        case InvocationEnded():
            groups = [body.outcome.outputs]
        case _:
            return terms
    if masker:
        texts, groups = list(map(masker.text, texts)), masker.data(groups)
    for name, value in (pair for group in groups for pair in _leaves("", group)):
        terms |= {of_value(name, value), of_value("", value)}
        texts.append(value)
    words = of_words("\n".join(texts))
    return terms | words | {character for word in words if _is_pair(word) for character in word}


def _is_pair(word: str) -> bool:
    """Scripts without spaces are cut into pairs of characters, either of which can be a word."""
    return len(word) == 2 and not word.isascii() and len(words_of(word)) == 2


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}" if name else key, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(name, inner)
    elif value is not None:
        yield name, text_of(value)


def text_of(value: str | float | bool) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()
