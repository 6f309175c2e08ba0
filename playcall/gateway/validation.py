"""Refuses a turn that can never work, before anything is accepted."""

import re
from typing import Any

import msgspec

from playcall.core.errors import BadInput, Forbidden, TooLarge
from playcall.engine.records.requests import Turn
from playcall.playbooks.release import Release

MAX_TEXT = 16_000
MAX_TURN_BYTES = 128_000
MAX_EVENT_BYTES = 8_000
MAX_NESTING = 32
_LANGUAGE = re.compile(r"[A-Za-z]{2,8}([_-][A-Za-z0-9]{1,8}){0,4}")


def validate_shape(turn: Turn) -> None:
    given = [name for name in ("text", "event", "tool_result") if getattr(turn, name)]
    if len(given) != 1 or (turn.text and turn.text.isspace()):
        raise BadInput("A turn has exactly one of: text that is not blank, an event, or a tool result.")
    if len(turn.text) > MAX_TEXT:
        raise TooLarge(f"The text has {len(turn.text):,} characters; the limit is {MAX_TEXT:,}.")
    if turn.language and not _LANGUAGE.fullmatch(turn.language):
        raise BadInput("The language must be a tag such as en or pt-BR.")
    if turn.event and not 0 < len(turn.event.name) <= 128:
        raise BadInput("An event's name has 1 to 128 characters.")
    validate_json("event", turn.event, MAX_EVENT_BYTES)
    validate_json("turn", turn, MAX_TURN_BYTES)


def validate_json(what: str, value: object, limit: int) -> None:
    try:
        encoded = msgspec.json.encode(value)
    except (TypeError, ValueError, RecursionError, OverflowError) as error:
        raise BadInput(f"The {what} is not valid JSON: {error}.") from error
    if len(encoded) > limit:
        raise TooLarge(f"The {what} takes {len(encoded):,} bytes; the limit is {limit:,}.")
    if encoded.count(b"[") + encoded.count(b"{") > MAX_NESTING and _too_deep(msgspec.json.decode(encoded)):
        raise TooLarge(f"The {what} is nested more than {MAX_NESTING} levels deep.")


def validate_parameters(turn: Turn, release: Release) -> None:
    from playcall.engine.interpret import argument_problems, validator_for

    declared = release.agent.parameters
    if names := sorted(name for name in turn.parameters if name in declared and declared[name].trusted):
        raise Forbidden(f"Only the client application may set {', '.join(names)}, in the `trusted` field.")
    values = {name: value for name, value in (turn.parameters | turn.trusted).items() if value is not None}
    schema = {"properties": {name: declared[name].json_schema() for name in values if name in declared}}
    if problems := argument_problems(validator_for(schema), values):
        raise BadInput(f"The parameters do not fit the agent's: {problems}.")


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        containers = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        )
        level = [child for children in containers for child in children]
    return bool(level)
