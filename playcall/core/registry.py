"""A table of named things, such as tool kinds, which other packages extend through entry points."""

from collections.abc import Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from playcall.core.errors import SetupError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints


class Registered(Protocol):
    def validate(self, name: str) -> None:
        """Raises `ValueError` if this cannot be registered under the name."""


T = TypeVar("T", bound=Registered)


class Registry(Generic[T]):
    """Finding entry points reads every installed package's metadata, so a built-in name never causes it."""

    def __init__(self, what: str, group: str, expected: type[T], built_in: Mapping[str, T | str]) -> None:
        """A built-in entry may be given as `module:attribute`, which is imported when it is first used."""
        self.what, self.built_in = what, built_in
        self._group, self._expected = group, expected
        self._loaded: dict[str, T] = {}

    @cached_property
    def _entry_points(self) -> "EntryPoints":
        from importlib.metadata import entry_points

        return entry_points(group=self._group)

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.built_in, *sorted(self._entry_points.names)]))

    def __contains__(self, name: str) -> bool:
        return name in self.built_in or name in self._entry_points.names

    def __getitem__(self, name: str) -> T:
        """Raises `SetupError` for a name that is unknown or taken twice, and for a package that does not load."""
        if name not in self._loaded:
            entry = self.built_in.get(name) or self._load(name)
            self._loaded[name] = resolve_name(entry) if isinstance(entry, str) else entry
        return self._loaded[name]

    def external(self) -> dict[str, T]:
        """All that other packages add. Only this notices a package that claims a built-in name."""
        return {name: self._load(name) for name in sorted(self._entry_points.names)}

    def _load(self, name: str) -> T:
        claims = list(self._entry_points.select(name=name))
        if not claims:
            raise SetupError(
                f"The {self.what} `{name}` is not installed here. Install the package that adds it. "
                f"The installed ones are: {', '.join(self.names())}."
            )
        packages = sorted(claim.dist.name if claim.dist else claim.value for claim in claims)
        if len(owners := ["Playcall"] * (name in self.built_in) + packages) > 1:
            raise SetupError(
                f"The {self.what} `{name}` is defined by both {' and '.join(owners)}. Uninstall one package."
            )
        try:
            if not isinstance(entry := claims[0].load(), self._expected):
                raise TypeError(f"{claims[0].value} is not a playcall.extensions.{self._expected.__name__}")
            entry.validate(name)
        except Exception as error:
            raise SetupError(
                f"The {self.what} `{name}` of the package {packages[0]} cannot be loaded. "
                f"{type(error).__name__}: {error}"
            ) from error
        return entry
