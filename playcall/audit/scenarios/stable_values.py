"""Which of a call's values a scenario can expect a model to repeat exactly."""

from typing import Any

from playcall.playbooks.release import Release

_PROSE_WORDS = 3


def stable(values: dict[str, Any]) -> dict[str, Any]:
    """Without prose, such as a reason or a query, which no model words the same way twice."""

    def is_prose(value: Any) -> bool:
        if isinstance(value, list):
            return any(map(is_prose, value))
        return isinstance(value, str) and len(value.split()) >= _PROSE_WORDS

    return {
        key: stable(value) if isinstance(value, dict) else value
        for key, value in values.items()
        if not is_prose(value)
    }


def stable_input(release: Release, tool: str, action: str, values: dict[str, Any]) -> dict[str, Any]:
    searches = (each.search for name, each in release.actions.get(tool, {}).items() if action in ("", name))
    return {} if any(searches) else stable(values)
