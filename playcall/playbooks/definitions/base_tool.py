"""What every kind of tool file has in common."""

from pydantic import BeforeValidator

from playcall.playbooks.definitions.base import Definition, Duration


class ToolBase(Definition):
    description: str = ""
    """What the tool is for. The model sees it for each action that has no description of its own."""
    timeout: Duration = 30
    """How long one attempt at a call may take."""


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
