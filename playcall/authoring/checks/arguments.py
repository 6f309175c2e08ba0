"""The arguments of an action, and the parts of them, that a guard can name."""

from collections.abc import Iterator
from typing import Any

from playcall.playbooks.definitions.webhook import Webhook
from playcall.playbooks.problem import Keys, Problem, suggest
from playcall.playbooks.release import Action, Release
from playcall.playbooks.schema_shape import Schema, Shape

_STANDARD_REQUEST = {
    **dict.fromkeys(("detectIntentResponseId", "languageCode", "text", "triggerEvent", "payload"), ...),
    "fulfillmentInfo": {"tag": ...},
    "pageInfo": {"currentPage": ..., "displayName": ..., "formInfo": {"parameterInfo": ...}},
    "intentInfo": dict.fromkeys(("lastMatchedIntent", "displayName", "confidence", "parameters"), ...),
}
"""The keys of what `standard_request` builds. `sessionInfo` is added only after the guards have run."""
_FOR_WEBHOOKS = "Send the value in a flexible webhook's `body`, and write `body.NAME`."


class Arguments:
    def __init__(self, release: Release, action: Action) -> None:
        self._owner, self._hint = action.name, ""
        schema = action.parameters
        if isinstance(webhook := release.definition_of(action.tool), Webhook):
            self._owner, self._hint = action.tool, _FOR_WEBHOOKS
            schema = _schema_of(_request_of(webhook))
        # A model passes only the arguments that are listed, unless the schema allows others.
        allows_others = "patternProperties" in schema
        self._shape = Shape(schema if allows_others else {"additionalProperties": False} | schema)

    def check_name(self, at: Keys, name: str) -> Iterator[Problem]:
        """For a name as `grounded`, `once_per` and `confirm` take it: with dots, which may be part of a key."""
        steps, path, shape = name.split("."), [], self._shape
        while steps:
            rest = ".".join(steps)
            step, steps = (rest, []) if rest in shape.keys else (steps[0], steps[1:])
            path.append(step)
            shape = shape.child(step)
        return self.check_path(at, name, tuple(path))

    def check_path(self, at: Keys, written: str, path: Keys, otherwise: str = "") -> Iterator[Problem]:
        shape = self._shape
        for depth, step in enumerate(path):
            if not _has(shape, step):
                above = ".".join(map(str, path[:depth]))
                if depth == 0:
                    mend = self._suggest(str(step), self._hint or otherwise)
                elif "array" in shape.types:
                    mend = f"`{above}` is a list. Name all of it or, in a condition, one item: `{above}[0]`."
                else:
                    mend = suggest(str(step), shape.keys) or f"`{above}` has no parts."
                yield Problem("error", at, f"`{self._owner}` has no argument `{written}`.", mend)
                return
            shape = shape.child(step)

    def _suggest(self, name: str, otherwise: str) -> str:
        for outer in self._shape.keys:
            if name in self._shape.child(outer).keys:
                return f"Did you mean `{outer}.{name}`?"
        return suggest(name, self._shape.keys, otherwise) or "It takes no arguments."


def _has(shape: Shape, step: str | int) -> bool:
    if shape.types and ("array" if isinstance(step, int) else "object") not in shape.types:
        return False
    return isinstance(step, int) or step in shape.keys or step in shape.required or not shape.closed


def _request_of(webhook: Webhook) -> dict[str, Any]:
    """What guards take for a webhook's arguments."""
    if webhook.flexible is None:
        return _STANDARD_REQUEST
    body = webhook.flexible.body
    return {"path": ...} | ({} if body is None else {"body": body})


def _schema_of(template: object) -> Schema:
    """Only the keys of mappings are certain: a text may be a reference to any value."""
    if not isinstance(template, dict):
        return {}
    properties = {key: _schema_of(value) for key, value in template.items()}
    return {"type": "object", "properties": properties, "additionalProperties": False}
