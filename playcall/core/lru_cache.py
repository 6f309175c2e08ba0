"""A bounded cache."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class LruCache(Generic[K, V]):
    """Keeps the values that were used last. `drop` is given each one that leaves."""

    def __init__(self, limit: int, drop: Callable[[V], None] = lambda value: None) -> None:
        self._limit, self._drop = limit, drop
        self._values: OrderedDict[K, V] = OrderedDict()

    def get(self, key: K) -> V | None:
        if key in self._values:
            self._values.move_to_end(key)
        return self._values.get(key)

    def put(self, key: K, value: V) -> V:
        self._values[key] = value
        self._values.move_to_end(key)
        if len(self._values) > self._limit:
            self._drop(self._values.popitem(last=False)[1])
        return value

    def pop(self, key: K) -> V | None:
        return self._values.pop(key, None)

    def clear(self) -> None:
        while self._values:
            self._drop(self._values.popitem()[1])
