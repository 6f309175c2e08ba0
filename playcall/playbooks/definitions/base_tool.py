"""What every kind of tool file has in common, and how a file's keys select its kind."""

from collections.abc import Mapping
from typing import Annotated, Any, Union

from pydantic import BeforeValidator

from playcall.playbooks.definitions.base import Definition, Duration
from playcall.playbooks.definitions.guards import Guards


class ToolBase(Definition):
    description: str = ""
    """What the tool is for. The model sees it for each action that has no description of its own."""
    timeout: Duration = 30
    """How long one attempt at a call may take."""

    def guards_for(self, action: str) -> Guards | None:
        return None


def by_key(what: str, **kinds: type[Definition]) -> BeforeValidator:
    """Picks a union's member by the key that is present, so that errors speak of that member alone."""

    def choose(value: object) -> object:
        if isinstance(value, Definition):
            return value
        present = [key for key in kinds if isinstance(value, dict) and key in value]
        if len(present) != 1:
            raise ValueError(f"{what} has exactly one of these keys: {', '.join(kinds)}")
        return kinds[present[0]].model_validate(value)

    return BeforeValidator(choose)


def one_of(what: str, kinds: Mapping[str, type[Definition]]) -> Any:
    """The type of a file that has exactly one of these keys."""
    return Annotated[Union[*kinds.values()], by_key(what, **kinds)]


def validate_kind(key: str, definition: type[Definition], base: type[Definition]) -> None:
    """Raises `ValueError` unless another package's definition can be told apart by its key."""
    if not issubclass(definition, base):
        raise ValueError(f"{definition.__name__} must be a subclass of {base.__name__}")
    if key not in definition.model_fields or not definition.model_fields[key].is_required():
        raise ValueError(f"{definition.__name__} must have a required field named `{key}`")
