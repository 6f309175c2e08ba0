"""Turns a model's answer into moves, refusing every call that does not fit the release."""

import re
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from msgspec.structs import replace
from referencing import Registry

from playcall.core.model_messages import Call, ResultMessage, UserMessage
from playcall.engine.records.effects import CallModel, ModelCall, ModelResult
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.playbook import Reference
from playcall.playbooks.functions import offers
from playcall.playbooks.guards import use_of
from playcall.playbooks.moves import EntryPoint, Finish, Move, Reject, RunChild, SetWait
from playcall.playbooks.prompt import SAID
from playcall.playbooks.prompt_notes import clip
from playcall.playbooks.release import Action, Release

MAX_CALLS = 32
MAX_ARGUMENT_BYTES = 64_000
WRITTEN_AS_TEXT = "Not run, because the call was written as text. Make it again, as a real function call."
_MARKER = re.compile(r" ?\[(\d{1,3})\]")


def interpret(release: Release, effect: CallModel, call: ModelCall) -> ModelResult:
    message = call.answer.message
    if len(message.calls) > MAX_CALLS:
        moves: tuple[Move, ...] = (Reject(problem=f"Make at most {MAX_CALLS} calls at once."),) * len(
            message.calls
        )
    else:
        moves = tuple(move_of(release, effect, item) for item in message.calls)
    text = _without_false_citations(release, effect, message.text)
    return ModelResult(call=call, moves=moves, text=None if text == message.text else text)


def argument_problems(validator: Draft202012Validator, arguments: dict[str, Any]) -> str:
    """What is wrong with the arguments, in words that a model can act on; empty if nothing is."""
    if len(msgspec.json.encode(arguments)) > MAX_ARGUMENT_BYTES:
        return f"they take more than {MAX_ARGUMENT_BYTES:,} bytes"
    errors = [best_match([error]) for error in islice(validator.iter_errors(arguments), 5)]
    places = (".".join(map(str, error.absolute_path)) for error in errors)
    return "; ".join(
        clip(f"{at}: {e.message}" if at else e.message, 300) for at, e in zip(places, errors, strict=True)
    )


def validator_for(schema: dict[str, Any]) -> Draft202012Validator:
    # An empty registry keeps a `$ref` from being fetched.
    return Draft202012Validator(schema, registry=Registry())


@lru_cache(maxsize=4096)
def _validator(release: Release, playbook: str, function: str) -> Draft202012Validator:
    offer = offers(release, playbook)[function]
    closed = {} if isinstance(offer.target, Action) else {"additionalProperties": False}
    return validator_for(offer.function.parameters | closed)


def move_of(release: Release, effect: CallModel, call: Call) -> Move:
    playbook = effect.frame.entry.name
    offered = offers(release, playbook)
    if call.as_text:
        return Reject(problem=WRITTEN_AS_TEXT)
    if call.name not in offered:
        return Reject(
            problem=f"There is no function {clip(call.name, 80)}. Use one of: {', '.join(offered)}."
        )
    if isinstance(call.arguments, str):
        return Reject(problem=f"The arguments of {call.name} are not a complete JSON object.")
    target, arguments = offered[call.name].target, call.arguments
    if not isinstance(target, Action):  # Models often write null for what they mean to leave out.
        arguments = {name: value for name, value in arguments.items() if value is not None}
    if problems := argument_problems(_validator(release, playbook, call.name), arguments):
        return Reject(problem=f"The arguments of {call.name} do not fit: {problems}.")
    match target:
        case Action():
            return use_of(release, target, arguments, effect.session)
        case Reference():
            return _run(release, effect, target, arguments)
        case SetWait():
            return replace(target, note=arguments.get("note", ""))
        case None:
            return _finish(release, effect, State(arguments["state"]), arguments)
    return target


def _run(release: Release, effect: CallModel, reference: Reference, arguments: dict[str, Any]) -> Move:
    callee, session = release.callee(reference), effect.session
    assert callee is not None, "only what exists is offered"
    inputs = {
        name: arguments[name] for name in callee.inputs if name in arguments and name not in session.trusted
    }
    known = session.parameters | inputs | (arguments if callee.jump else {})
    if missing := [
        name for name, parameter in callee.inputs.items() if parameter.required and name not in known
    ]:
        return Reject(problem=f"{reference.name} cannot run without {', '.join(missing)}.")
    if reference.kind == "FLOW":
        entry = EntryPoint(kind="flow", name=reference.name, inputs=inputs, shares_outputs=callee.jump)
    else:
        summary = arguments.get("summary", "").strip() or _last_request(effect)
        entry = EntryPoint(name=reference.name, summary=summary, inputs=inputs, shares_outputs=callee.jump)
    if not callee.jump:
        return RunChild(entry=entry)
    finish = _finish(release, effect, State.OK, arguments)
    return replace(finish, jump=entry) if isinstance(finish, Finish) else finish


def _finish(release: Release, effect: CallModel, state: State, arguments: dict[str, Any]) -> Move:
    declared = release.playbooks[effect.frame.entry.name].outputs
    outputs = {
        name: arguments[name] for name in declared if name in arguments and name not in effect.session.trusted
    }
    missing = [
        name for name, parameter in declared.items() if parameter.required and arguments.get(name, "") == ""
    ]
    if missing and state is State.OK:
        return Reject(
            problem=f"Not finished: {', '.join(missing)} must be given. Ask the customer if need be."
        )
    return Finish(state=state, summary=arguments.get("summary", ""), outputs=outputs)


def _last_request(effect: CallModel) -> str:
    """Stands in for a summary that the model left out."""
    said = (m.text for m in reversed(effect.frame.transcript) if isinstance(m, UserMessage) and not m.note)
    return f"{SAID}{text}" if (text := next(said, "")) else effect.frame.entry.summary


def _without_false_citations(release: Release, effect: CallModel, text: str) -> str:
    """Remove each marker such as `[2]` for which no search has given a snippet."""
    if not _MARKER.search(text):
        return text
    offered = offers(release, effect.frame.entry.name).items()
    if not (
        searches := {name for name, (_, target) in offered if isinstance(target, Action) and target.search}
    ):
        return text
    results = (
        m.output for m in effect.frame.transcript if isinstance(m, ResultMessage) and m.name in searches
    )
    found = max(
        (len(result.get("snippets", ())) for result in results if isinstance(result, dict)), default=0
    )
    return _MARKER.sub(lambda marker: marker[0] if 0 < int(marker[1]) <= found else "", text)
