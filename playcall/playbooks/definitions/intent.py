"""`intents/NAME.yaml` and `entities/NAME.yaml`: what a flow understands."""

import re
from typing import Self

from pydantic import model_validator

from playcall.playbooks.definitions.base import Definition
from playcall.playbooks.definitions.handler import Text, Texts, at_most_one

MARK = re.compile(r"\[([^\[\]]+)\]\(([\w.-]+)\)")
SYSTEM_ENTITIES = (
    "sys.number",
    "sys.number-integer",
    "sys.cardinal",
    "sys.ordinal",
    "sys.percentage",
    "sys.number-sequence",
    "sys.unit-currency",
    "sys.email",
    "sys.url",
    "sys.zip-code",
    "sys.phone-number",
    "sys.date",
    "sys.past-date",
    "sys.time",
    "sys.date-time",
    "sys.past-date-time",
)
"""Those that are found in a text. Any other `sys.` entity takes an answer as it was typed."""


class IntentParameter(Definition):
    """A bare entity, as in `day: sys.date`, is short for `{entity: sys.date}`."""

    entity: str
    """A file in entities/, or a system entity such as `sys.date`."""
    is_list: bool = False
    """Collects every mention."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_entity(cls, value: object) -> object:
        return {"entity": value} if isinstance(value, str) else value


class IntentWords(Definition):
    phrases: list[Text] = []
    """What customers say. `[Monday](day)` marks the words that stand for the parameter `day`."""


class Intent(IntentWords):
    description: str = ""
    """A note for authors."""
    parameters: dict[str, IntentParameter] = {}
    """What the phrases' marks stand for. On a match they become session parameters."""
    negative: bool = False
    """Text that is closest to these phrases matches nothing."""
    languages: dict[str, IntentWords] = {}
    """Phrases in the agent's further languages."""


class EntityWords(Definition):
    values: dict[Text, Texts] | list[Text] = []
    """The values, or each value with its synonyms."""
    patterns: list[str] = []
    """RE2 regular expressions, in place of `values`. A match must be whole words, and is the value."""
    exclude: list[Text] = []
    """Phrases that are never this entity, although they contain one of its words."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        at_most_one(self, "values", "patterns")
        return self


class Entity(EntityWords):
    description: str = ""
    """A note for authors."""
    fuzzy: bool = False
    """Also accepts near spellings, but never of a word with digits."""
    languages: dict[str, EntityWords] = {}
    """Words in the agent's further languages."""
