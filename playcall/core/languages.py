"""Language tags, which people write as `pt-BR`, `pt_BR` or `PT-br`, and which of several serves a customer."""

from collections.abc import Mapping
from functools import lru_cache


@lru_cache(maxsize=256)
def plain_tag(tag: str) -> str:
    return tag.strip().lower().replace("_", "-")


def base_of(tag: str) -> str:
    return plain_tag(tag).partition("-")[0]


def languages_for(language: str, written: set[str]) -> set[str]:
    """Those of the `written` tags that serve a language: pt-BR takes pt-BR and pt, or else pt-PT."""
    wanted = f"{plain_tag(language)}-"
    family = {tag: f"{plain_tag(tag)}-" for tag in written if base_of(tag) == base_of(language)}
    return {tag for tag, own in family.items() if wanted.startswith(own) or own.startswith(wanted)} or set(
        family
    )


def in_language(texts: str | Mapping[str, str], tag: str) -> str:
    """The text for a language or else for its base language; empty if there is none."""
    if isinstance(texts, str):
        return texts
    written = {plain_tag(key): text for key, text in texts.items()}
    return written.get(plain_tag(tag)) or written.get(base_of(tag), "")
