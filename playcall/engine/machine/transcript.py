"""Adds to a playbook's transcript, in which each of the model's calls must be followed by its result."""

import hashlib
from typing import Any

import msgspec

from playcall.core.model_messages import PromptMessage, ResultMessage
from playcall.engine.records.state import PlaybookFrame
from playcall.playbooks.moves import Reject


def fingerprint(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def add(frame: PlaybookFrame, message: PromptMessage) -> None:
    """While calls wait for their results, the message is held back until they all have one."""
    if frame.agenda:
        frame.deferred += (message,)
    else:
        frame.transcript += (message,)


def add_result(frame: PlaybookFrame, output: Any, *, error: bool = False) -> None:
    """Answer the call at the head of the agenda."""
    call, frame.agenda = frame.agenda[0].call, frame.agenda[1:]
    frame.transcript += (ResultMessage(call_id=call.id, name=call.name, output=output, error=error),)
    count_repeats(frame, (call.name, call.arguments, output))
    if not frame.agenda:
        frame.transcript, frame.deferred = frame.transcript + frame.deferred, ()


def abandon_agenda(frame: PlaybookFrame, why: str) -> None:
    """Answer every remaining call with an error."""
    while frame.agenda:
        move = frame.agenda[0].move
        add_result(frame, move.problem if isinstance(move, Reject) else why, error=True)
    frame.repeats = 0


def count_repeats(frame: PlaybookFrame, step: object) -> None:
    """Count how often in a row the playbook has taken the same step."""
    mark = fingerprint(step)
    frame.repeats, frame.last_step = (frame.repeats + 1 if mark == frame.last_step else 0), mark
