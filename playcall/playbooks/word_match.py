"""An example's `match`: words or regular expressions that rank it first when the conversation holds them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from playcall.core import patterns
from playcall.core.errors import DefinitionError
from playcall.core.model_messages import ModelMessage, PromptMessage, UserMessage

TURNS = 5
"""How far back a word match looks. The first customer message always counts too."""

_SIDE = re.compile(r"(user|agent|any)\s*[:：]\s*", re.IGNORECASE)
_SEPARATOR = re.compile(rf"(?<!\\)[,，\n]\s*(?={_SIDE.pattern}|$)", re.IGNORECASE)
_COMMA_IS_CONTENT = re.compile(r"\\.|\{[^{}]*\}|\[[^\]]*\]|\(.*\)|\d,\d")
# A full stop, a leading $ and a trailing + are no sign of a pattern: a.m., $5 and c++ are words.
_PATTERN_SIGN = re.compile(r"[\\|\[]|\{\d|[\w.)][*?]|[\w.)]\+[^+]|^\^|\w\$$|\(\?")


class MatchTerm(NamedTuple):
    side: str
    """user, agent or any."""
    word: str
    """The entry as plain text, with its case folded."""
    pattern: Any
    """The entry as a compiled RE2 expression, or None for a plain word."""


def fold(text: str) -> str:
    """Remove differences of case and of Unicode form. Turkish İ folds to i and a dot, which goes too."""
    return unicodedata.normalize("NFKC", text).casefold().replace("\u0307", "").replace("’", "'")


@lru_cache(maxsize=8192)
def parse_match(text: str) -> tuple[MatchTerm, ...]:
    """Read a list such as `user:red,agent:blue,any:placeOrder`, or raise `DefinitionError`."""
    parts = _SEPARATOR.split(text)[::2]
    return tuple(_entry(part.strip()) for part in parts if part.strip(", \n"))


def _error(message: str, fix: str) -> DefinitionError:
    return DefinitionError(message, mend=fix, at=("match",))


def _entry(text: str) -> MatchTerm:
    if not (found := _SIDE.match(text)):
        word = re.sub(r"^\w+\s*:\s*", "", text)
        fix = f"begin it with user:, agent: or any:, as in user:{word}"
        raise _error(f"the word match {text!r} does not say where to look", fix)
    side, word = found[1].lower(), text[found.end() :]
    if not word:
        raise _error(f"the word match {text!r} has no word", f"add one, as in {side}:refund")
    if re.search("[,，\n]", _COMMA_IS_CONTENT.sub("", word)):
        fix = f"give each word its own side, as in {side}:red,{side}:blue, or write \\, to match a comma"
        raise _error(f"the word match {text!r} could be one entry or several", fix)
    return MatchTerm(side, fold(word), _compile(word) if _PATTERN_SIGN.search(word) else None)


def _compile(word: str) -> Any:
    escape = "put a backslash before a character that is meant as it stands"
    try:
        pattern = patterns.pattern(unicodedata.normalize("NFC", word), any_case=True)
    except ValueError as error:
        fix = f"use RE2 syntax, which has no look-around or back-references, and {escape}"
        raise _error(str(error), fix) from error
    if pattern.search(b""):
        raise _error(f"{word!r} matches even an empty message", f"remove the empty choice, or {escape}")
    return pattern


def _strings_in(value: object) -> Iterator[str]:
    """Every key and scalar of a JSON value, as text."""
    waiting = [value]
    while waiting:
        match waiting.pop():
            case dict() as mapping:
                waiting += [*reversed(mapping.values()), *reversed(mapping)]
            case list() | tuple() as items:
                waiting += reversed(items)
            case None:
                pass
            case scalar:
                yield str(scalar)


class _Texts:
    def __init__(self, texts: list[str]) -> None:
        self._texts = texts

    @cached_property
    def folded(self) -> str:
        return fold("\n".join(self._texts))

    @cached_property
    def encoded(self) -> list[bytes]:
        return [unicodedata.normalize("NFC", text).encode(errors="replace") for text in self._texts]


class MatchWindow:
    """The part of a conversation that word matches look at."""

    def __init__(self, conversation: Sequence[PromptMessage], first_message: str) -> None:
        user = [first_message]
        agent: list[str] = []
        actions: list[str] = []
        turns = 0
        for message in reversed(conversation):
            if isinstance(message, ModelMessage):
                agent.append(message.text)
                actions += _strings_in([[call.name, call.arguments] for call in message.calls])
            elif not isinstance(message, UserMessage):
                actions += _strings_in([message.name, message.output])
            elif message.note:
                actions.append(message.text)
            else:
                user.append(message.text)
                if (turns := turns + 1) == TURNS:
                    break
        self._sides = {"user": _Texts(user), "agent": _Texts(agent), "any": _Texts(user + agent + actions)}

    def matches(self, entries: Sequence[MatchTerm]) -> bool:
        return any(
            word in self._sides[side].folded
            or (pattern is not None and any(map(pattern.search, self._sides[side].encoded)))
            for side, word, pattern in entries
        )
