"""Replaces sensitive values with tokens such as `⟦pin 1⟧`.

Masking is one way. The store keeps the original of whatever it changes in the vault, so nothing is ever
parsed back out of a token, and text that merely looks like one is harmless.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from playcall.core.card_numbers import find_cards, may_hold_card

HIDDEN_HASH = "⟦hash⟧"
"""In place of a hash of messages or arguments, with which a short masked value could be guessed."""
MAX_VALUES = 256
"""Of one conversation, that are looked for in free text."""

_CARD = "card"
_MAX_CARDS = 32
_MAX_DEPTH = 100
_SHORTEST_IN_TEXT = 3
_SHORTEST_INSIDE_WORDS = 8
_LONGEST_LOOSE = 64

# Under these keys of an event, names and numbers are the agent's own. Elsewhere they are the engine's.
_DATA = frozenset(
    {"parameters", "trusted", "inputs", "outputs", "arguments", "input", "output"}
    | {"data", "changes", "local", "mentions", "payload"}
)
_FIELD = re.compile(r'"([\w.-]+)" ?: ?')
_IDENTIFIERS = frozenset({"id", "call_id", "turn", "key", "nonce", "release", "conversation", "signature"})
_ENGINES_OWN = frozenset({"type", "by", "kind", "state", "status", "owner", "usage", "rules"})
"""Never masked outside `_DATA`, even where a sensitive value happens to be the same word or number."""


class Masker(msgspec.Struct, omit_defaults=True):
    """What is sensitive in one conversation. It is kept in the vault."""

    names: tuple[str, ...] = ()
    cards: bool = True
    values: tuple[tuple[str, str], ...] = ()
    """Name and text of each value seen so far. A token's number is its place among those of its name."""

    def is_needed(self, content: bytes) -> bool:
        return bool(self.names or self.values) or (self.cards and may_hold_card(content))

    def learn(self, body: Any) -> None:
        """Note the sensitive values in an event's body."""
        for name, text in self._found(body, inside=False):
            room = MAX_VALUES if name in self.names else _MAX_CARDS
            if text.strip() and len(self.values) < room and all(text != known for _, known in self.values):
                self.values += ((name, text),)

    def body(self, value: Any, *, hide_hash: bool = True) -> Any:
        """Mask an event's body, leaving the engine's own names, numbers and ids as they are."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.body(item, hide_hash=hide_hash) for item in value]
        if not isinstance(value, dict):
            return value
        masked = dict(value)
        for key, item in value.items():
            if key in _DATA:
                masked[key] = self.data(item)
            elif key == "blocks" and isinstance(item, list):
                masked[key] = [*item[:-1], HIDDEN_HASH] if hide_hash and self.values else item
            elif key == "once" and isinstance(item, str):
                masked[key] = HIDDEN_HASH if hide_hash and self.values else item
            elif key not in _ENGINES_OWN and not (key in _IDENTIFIERS and isinstance(item, str)):
                masked[key] = self.body(item, hide_hash=hide_hash)
        return masked

    def data(self, value: Any, name: str = "", depth: int = 0) -> Any:
        """Mask any JSON. `name` is the sensitive parameter that it is, or is part of."""
        if depth > _MAX_DEPTH:
            return "⟦nested too deeply⟧"
        if isinstance(value, dict):
            masked: dict[str, Any] = {}
            for key, item in value.items():
                shown = self.text(key)
                while shown in masked:  # Two spellings of a value have one token.
                    shown += "'"
                masked[shown] = self.data(item, name or (key if key in self.names else ""), depth + 1)
            return masked
        if isinstance(value, list):
            return [self.data(item, name, depth + 1) for item in value]
        if value is None or value == "":
            return value
        text = _spelling(value)
        if name:
            return _tokens(self.values).get(text, f"⟦{name}⟧")
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bool) or len(text) < _SHORTEST_IN_TEXT:
            return value
        if isinstance(value, float):  # Its decimals are no card.
            return _tokens(self.values).get(text, value)
        return value if (shown := self.text(text)) == text else shown

    def text(self, text: str) -> str:
        tokens, spans = _tokens(self.values), []
        if text in tokens:
            return tokens[text]
        for known, token in tokens.items():
            if len(known) >= _SHORTEST_IN_TEXT:
                spans += [(*found.span(), token) for found in _pattern(known).finditer(text)]
        if self.cards:
            spans += [(start, end, tokens.get(card, f"⟦{_CARD}⟧")) for start, end, card in find_cards(text)]
        for start, end, name, value in self._fields_in(text):
            spans.append((start, end, '"' + tokens.get(value, f"⟦{name}⟧") + '"'))
        pieces, done = [], 0
        for start, end, token in sorted(spans, key=lambda span: (span[0], -span[1])):
            if end > done:
                pieces += [text[done:start], token]
                done = end
        return "".join([*pieces, text[done:]])

    def document(self, content: bytes) -> bytes:
        """Mask JSON or plain text. What has nothing to mask comes back byte for byte."""
        if not self.is_needed(content):
            return content
        try:
            value = msgspec.json.decode(content)
        except (msgspec.DecodeError, UnicodeDecodeError):
            text = content.decode(errors="replace")
            return content if (shown := self.text(text)) == text else shown.encode()
        return content if (masked := self.data(value)) == value else msgspec.json.encode(masked)

    def _found(
        self, value: Any, *, inside: bool, name: str = "", depth: int = 0
    ) -> Iterator[tuple[str, str]]:
        if depth > _MAX_DEPTH or value is None or isinstance(value, bool):
            return
        if isinstance(value, dict):
            for key, item in value.items():
                if name or key != "rules":
                    named = name or (key if inside and key in self.names else "")
                    yield from self._found(item, inside=inside or key in _DATA, name=named, depth=depth + 1)
        elif isinstance(value, list):
            for item in value:
                yield from self._found(item, inside=inside, name=name, depth=depth + 1)
        elif name:
            yield name, _spelling(value)
        elif not isinstance(value, float):
            yield from ((field, content) for _, _, field, content in self._fields_in(str(value)))
            if self.cards:
                yield from ((_CARD, card) for _, _, card in find_cards(str(value)))

    def _fields_in(self, text: str) -> Iterator[tuple[int, int, str, str]]:
        """Sensitive fields of JSON that has become text, as a result that was cut short has."""
        end = 0
        for field in _FIELD.finditer(text) if self.names and '"' in text else ():
            if field[1] in self.names and field.start() >= end:
                try:
                    value, end = json.JSONDecoder().raw_decode(text, field.end())
                except (ValueError, RecursionError):
                    value, end = None, len(text)
                known = _spelling(value) if type(value) in (str, int, float) else ""
                yield field.end(), end, field[1], known.encode(errors="replace").decode()


def mask_cards(text: str) -> str:
    return Masker().text(text)


def _spelling(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


@lru_cache(maxsize=256)
def _tokens(values: tuple[tuple[str, str], ...]) -> dict[str, str]:
    counts: dict[str, int] = {}
    tokens = {}
    for name, text in values:
        counts[name] = counts.get(name, 0) + 1
        tokens[text] = f"⟦{name} {counts[name]}⟧"
    return tokens


@lru_cache(maxsize=4096)
def _pattern(value: str) -> re.Pattern[str]:
    """The value in any case and with any spacing, as `DE89 3704` is `de893704`."""
    pattern, characters = re.escape(value), re.findall(r"[^\W_]", value)
    if _SHORTEST_IN_TEXT < len(characters) <= _LONGEST_LOOSE:
        pattern += "|" + r"[\W_]{0,3}".join(characters)
    if 0 < len(characters) < _SHORTEST_INSIDE_WORDS:
        # Only ASCII letters make a longer word, since Chinese and Japanese put no space around a value.
        before, after = (r"\d" if edge.isdigit() else "[a-z]" for edge in (characters[0], characters[-1]))
        pattern = f"(?<!{before})(?:{pattern})(?!{after})"
    return re.compile(pattern, re.IGNORECASE)
