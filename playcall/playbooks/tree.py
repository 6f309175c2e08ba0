"""Walking and copying nested values: JSON, and the definitions in a release."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel

from playcall.playbooks.problem import Keys

T = TypeVar("T")


def children(value: object) -> Iterable[tuple[Any, Any]]:
    """Each key, position or field name with its value. A scalar has none."""
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list):
        return enumerate(value)
    return vars(value).items() if BaseModel in type(value).__mro__ else ()  # Much faster than `isinstance`.


def walk(value: object, at: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """The value and everything nested in it, each with its path, parents first."""
    yield at, value
    for key, child in children(value):
        yield from walk(child, (*at, key))


def find_all(kind: type[T], value: object, at: Keys = ()) -> Iterator[tuple[Keys, T]]:
    """The outermost instances of a class inside the value, each with its path."""
    if isinstance(value, kind):
        yield at, value
    else:
        for key, child in children(value):
            yield from find_all(kind, child, (*at, key))


def map_children(value: Any, change: Callable[[Any, Any], Any]) -> Any:
    """A copy of a dict or list in which each child is `change(key, child)`. A scalar is returned as it is."""
    if isinstance(value, dict):
        return {key: change(key, child) for key, child in value.items()}
    return [change(*child) for child in enumerate(value)] if isinstance(value, list) else value


def has_child(value: object, key: str | int) -> bool:
    if isinstance(value, list):
        return isinstance(key, int) and key < len(value)
    return isinstance(value, dict) and key in value


def value_at(value: Any, keys: Iterable[str | int]) -> Any:
    """None if the path leads nowhere."""
    for key in keys:
        value = value[key] if has_child(value, key) else None
    return value


def mapping(value: object) -> dict[str, Any]:
    """The value, or an empty mapping if a file has left it out or written something else."""
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
