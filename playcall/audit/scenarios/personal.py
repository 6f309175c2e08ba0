"""Finds personal details in a conversation, and gives each a placeholder that stands for it throughout.

Details are known by the keys that hold them, or by their form. A name that is only ever typed is not found.
"""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

_PERSON = (
    "customer|user|passenger|recipient|sender|contact|guest|member|patient|owner|buyer|(card|account)?holder"
)
_KEYS = {
    kind: re.compile(pattern)
    for kind, pattern in {
        "email": r"(.*_)?e_?mail(_address)?",
        "phone": r"(.*_)?(phone|mobile|telephone|tel|fax)(_number|_no)?",
        "given": r"(.*_)?(first|given|middle|fore|nick)_?name",
        "family": r"(.*_)?(last|family|sur|maiden)_?name",
        "name": rf"(full|display|legal|billing|shipping)_?name|(.*_)?({_PERSON})_?name|({_PERSON})s?"
        r"|name_on_card|ship_to",
        "birthday": r"dob|birth_?(day|date)|date_of_birth",
        "postcode": r"(.*_)?(zip(_?code)?|post(al)?_?code)",
        "city": r"city|town|(billing|shipping|home)_city",
        "address": r"(?!ip_)(.*_)?(address|street)(_?line)?_?\d?",
        "id": rf"(.*_)?({_PERSON}|account|tax|passport|loyalty)_?(id|number|no)|login|iban|ssn|passport|ip(_address)?"
        r"|last_?(4|four)|card_?number|licen[cs]e_(plate|number)",
    }.items()
}
_THING = re.compile(r"(^|_)(item|product|sku|price|quantity|plan|categor|brand|model|store|carrier|file|tag)")
_REGION = re.compile(r"country(_code)?|state|province|region|type|kind")
_FORMS = {
    "email": re.compile(r"(?a:[\w.+-]{1,64})@[^\W_][\w-]{0,62}(?:\.(?a:[\w-]{1,63}))+"),
    "id": re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?\b"),
    "phone": re.compile(
        r"(?<![\w.-])(?:\+\d(?:[ ()./-]{0,2}\d){7,14}|\(?\d{3}[ ).-]{1,2}\d{3}[ .-]\d{4}|0[1-9](?:[ /-]?\d){8,10})"
        r"(?![\w:-])",
        re.ASCII,
    ),
}
_PLACEHOLDERS = {
    "email": "person{n}@example.com",
    "phone": "+1-202-555-01{n:02}",
    "given": "Firstname{n}",
    "family": "Lastname{n}",
    "birthday": "19{n:02}-01-01",
    "postcode": "99{n:03}",
    "city": "Exampletown{n}",
    "address": "{n} Example Street",
    "id": "id-9{n:04}",
}
_ALSO_WORDS = re.compile(
    "an|art|bill|can|chase|day|do|dot|go|he|hope|long|mark|may|no|of|or|page|pat|price|ray|rob|so|the|to|will"
)
"""Names that are replaced only as they were written, since in lower case they are common words."""
_SHORTEST = 3
"""A shorter value that is no name would be found all over a text, so it is replaced only under its key."""
_UNSPACED = 0x2E80
"""The scripts from here on put no spaces around a name."""


class Placeholders:
    def __init__(self, private: Collection[str]) -> None:
        """`private` names the parameters whose values are personal, whatever they look like."""
        self._private = private
        self._counts = Counter[str]()
        self._known: dict[str, str] = {}
        self._in_texts: dict[str, str] = {}
        """Patterns, by the value that they find."""
        self._finder: re.Pattern[str] | None = None
        self.replaced: set[str] = set()
        """The placeholders that have been used."""

    def learn(self, data: Any) -> None:
        """Call this on all the data before any `replace`: a text may come before the data that explains it."""
        self._walk(data, "", None)

    def replace(self, data: Any) -> Any:
        if self._finder is None:
            longest_first = sorted(self._in_texts, key=len, reverse=True)
            self._finder = re.compile("|".join(self._in_texts[value] for value in longest_first) or "(?!)")
        return self._walk(data, "", None, replacing=True)

    def _walk(self, data: Any, parent: str, kind: str | None, *, replacing: bool = False) -> Any:
        if isinstance(data, list):
            return [self._walk(item, parent, kind, replacing=replacing) for item in data]
        if isinstance(data, dict):
            return {
                # Keys are mostly the API's own words, but some are ids or addresses.
                self._text(key, replacing) if re.search(r"\d{3}|@", key) else key: self._walk(
                    value, key, self._kind(key, parent, data, kind), replacing=replacing
                )
                for key, value in data.items()
            }
        if data is None or isinstance(data, bool) or data == "":
            return data
        if kind and _may_be(kind, str(data)):
            placeholder = self._value(str(data).strip(), kind)
            if not isinstance(data, str):  # A number stays one, in texts too.
                placeholder = self._known[_key(str(data))] = re.sub(r"\D", "", placeholder).lstrip("0")
            self.replaced.update([placeholder] * replacing)
            return placeholder if isinstance(data, str) else int(placeholder)
        return self._text(data, replacing) if isinstance(data, str) else data

    def _kind(self, key: str, parent: str, siblings: Collection[str], inherited: str | None) -> str | None:
        plain = re.sub(r"(?<=[a-z])(?=[A-Z])|[ .-]", "_", key).lower()
        if kind := next((kind for kind, pattern in _KEYS.items() if pattern.fullmatch(plain)), None):
            return kind
        if key in self._private:
            return "name" if plain == "name" else "id"
        if plain == "name":  # In doubt, it is a person's.
            reachable = any(_KEYS[kind].fullmatch(key) for key in siblings for kind in ("email", "phone"))
            of_thing = any(_THING.search(key.lower()) for key in (parent, *siblings))
            return "name" if inherited or reachable or not of_thing else None
        if inherited == "name":
            return {"id": "id", "first": "given", "last": "family"}.get(plain)
        return None if inherited == "address" and _REGION.fullmatch(plain) else inherited

    def _value(self, value: str, kind: str) -> str:
        if kind == "name":
            if re.search(r"[\d@_]", value) or not value:
                return self._value(value, "email" if "@" in value else "id")
            first, *rest = value.replace(",", " ").split() or [value]
            return " ".join([self._value(first, "given"), *(self._value(part, "family") for part in rest)])
        if (key := _key(value)) not in self._known:
            self._counts[kind] += 1
            self._known[key] = _PLACEHOLDERS[kind].format(n=self._counts[kind])
            is_name = kind in ("given", "family") and (len(value) > 1 or not value.isascii())
            if is_name or len(value) >= _SHORTEST:
                self._in_texts[key], self._finder = _pattern(value), None
        if kind == "address" and "," in value:
            for part in filter(None, map(str.strip, value.split(","))):
                self._value(part, "address" if re.search(r"\d", part) else "city")
        return self._known[key]

    def _text(self, text: str, replacing: bool) -> str:
        def placeholder(found: re.Match[str]) -> str:
            self.replaced.add(known := self._known.get(_key(found[0]), "…"))
            return known

        if replacing:
            assert self._finder is not None, "`replace` makes the finder"
            return self._finder.sub(placeholder, text)
        for kind, form in _FORMS.items():
            for value in form.findall(text):
                self._value(value, kind)
                self._in_texts[value], self._finder = _pattern(value), None
        return text


def _may_be(kind: str, value: str) -> bool:
    """Not the `yes` of `send_email`, the `2` of `passengers`, or what the journal has masked."""
    needed = {"email": "@", "phone": r"\d", "name": r"\D|\d{3}"}.get(kind, "")
    return bool(re.search(needed, value)) and not value.startswith("⟦")


def _key(value: str) -> str:
    """One phone number is written in many ways."""
    digits = re.sub(r"\D", "", value)
    is_phone = len(digits) > 8 and re.fullmatch(r"[\d +()./-]+", value)
    return digits[-9:] if is_phone else " ".join(value.casefold().split())


def _pattern(value: str) -> str:
    body = r"\s+".join(map(re.escape, value.split()))
    if not _ALSO_WORDS.fullmatch(value.casefold()):
        body = f"(?i:{body})"
    if max(map(ord, value)) >= _UNSPACED:
        return body
    letter = r"[^\W_\u2e80-\U0010ffff]"
    return f"(?<!{letter}){body}(?!{letter})"
