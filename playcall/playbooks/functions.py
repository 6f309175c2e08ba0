"""The functions that a playbook offers to the model."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from playcall.core.model_messages import Function
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.parameter import Parameter
from playcall.playbooks.definitions.playbook import Playbook, Reference
from playcall.playbooks.moves import CancelWait, SetWait
from playcall.playbooks.release import Action, Release
from playcall.playbooks.schema_shape import Schema

FINISH = "finish"
MAX_NAME = 64
MAX_FUNCTIONS = 128
"""The most in one prompt. This is OpenAI's limit, the lowest among the providers."""

Target = Action | Reference | SetWait | CancelWait | None
"""A tool's action, a playbook or flow to run, a wait or follow-up to set or cancel, or None for `finish`."""


class Offer(NamedTuple):
    function: Function
    target: Target


@lru_cache(maxsize=1024)
def offers(release: Release, name: str) -> dict[str, Offer]:
    """By function name: tool actions, then `run_<name>` for each playbook and flow, then `finish`."""
    playbook = release.playbooks[name]
    engine = [*_run_offers(release, playbook), *_wait_offers(playbook), _finish_offer(playbook)]
    actions = [
        action
        for reference in playbook.references
        if reference.kind == "TOOL"
        for action in release.actions.get(reference.name, {}).values()
    ]
    names = [action.name for action in actions] + [offer.function.name for offer in engine]
    tools = [_action_offer(action, clashes=names.count(action.name) > 1) for action in actions]
    return {offer.function.name: offer for offer in [*tools, *engine]}


@lru_cache(maxsize=1024)
def functions(release: Release, name: str) -> tuple[Function, ...]:
    return tuple(offer.function for offer in offers(release, name).values())


def function_name(text: str) -> str:
    """`text` as a name that every provider accepts. Names that had to change stay distinct."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", text)
    if safe == text and len(safe) <= MAX_NAME:
        return safe
    return f"{safe[: MAX_NAME - 7]}_{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def _action_offer(action: Action, *, clashes: bool) -> Offer:
    name = function_name(f"{action.tool}_{action.name}") if clashes else action.name
    return Offer(Function(name=name, description=action.description, parameters=action.parameters), action)


def _run_offers(release: Release, caller: Playbook) -> Iterator[Offer]:
    session = release.agent.parameters
    trusted = {name for name, parameter in session.items() if parameter.trusted}
    for reference in caller.references:
        if (callee := release.callee(reference)) is None:
            continue
        asked = {name: parameter for name, parameter in callee.inputs.items() if name not in trusted}
        required = [name for name, parameter in asked.items() if parameter.required and name not in session]
        if callee.jump:  # The caller ends here, so it gives its outputs now; the session fills the inputs.
            asked, required = {**asked, **caller.outputs}, []
        summary = {"summary": {"type": "string", "description": "What has happened so far"}}
        parameters = _object(summary if reference.kind == "PLAYBOOK" else {}, asked, required)
        yield _offer(f"run_{reference.name}", callee.goal, parameters, reference)


def _wait_offers(playbook: Playbook) -> Iterator[Offer]:
    note = _object({"note": {"type": "string", "description": "What to remember by then"}}, {}, [])
    for name, wait in playbook.waits.items():
        target = SetWait(name=name, awaits_event=True, after=wait.deadline)
        yield _offer(f"wait_for_{name}", f"Wait for this event. {wait.description}", note, target)
    for name, follow_up in playbook.follow_ups.items():
        target = SetWait(name=name, after=follow_up.after)
        yield _offer(f"schedule_{name}", f"Follow up later. {follow_up.description}", note, target)
    for name in (*playbook.waits, *playbook.follow_ups):
        yield _offer(f"cancel_{name}", f"Call off {name}.", _object({}, {}, []), CancelWait(name=name))


def _finish_offer(playbook: Playbook) -> Offer:
    description = (
        "End this playbook. OK: the goal is reached. CANCELLED: the customer gave it up or wants something "
        "else. FAILED: an error blocks it. ESCALATED: a person is needed."
    )
    if needed := [name for name, parameter in playbook.outputs.items() if parameter.required]:
        description += f" OK needs: {', '.join(needed)}."
    own = {
        "state": {"type": "string", "enum": [state.value for state in State if state is not State.PENDING]},
        "summary": {"type": "string", "description": "What happened"},
    }
    return _offer(FINISH, description, _object(own, playbook.outputs, ["state"]), None)


def _offer(name: str, description: str, schema: Schema, target: Target) -> Offer:
    function = Function(name=function_name(name), description=description.strip(), parameters=schema)
    return Offer(function, target)


def _object(own: dict[str, Any], declared: Mapping[str, Parameter], required: list[str]) -> dict[str, Any]:
    properties = own | {name: parameter.json_schema() for name, parameter in declared.items()}
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})
