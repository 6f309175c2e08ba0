"""When the `handlers` in a playbook's file are run, and what becomes of their result.

An occasion is a trigger, such as `start` or `before_model`, or `event:NAME`. `flows/handlers.py` runs the handlers.
"""

from msgspec.structs import replace

from playcall.core.model_messages import ModelMessage
from playcall.engine import events
from playcall.engine.machine import transcript
from playcall.engine.machine.context import StepContext
from playcall.engine.records.flow_effects import HandlersResult
from playcall.engine.records.rules import Rules
from playcall.engine.records.state import PlaybookFrame


def note(frame: PlaybookFrame, rules: Rules, occasion: str) -> None:
    """Remember that something has happened, if the playbook has a handler for it."""
    if occasion in rules.handlers.get(frame.entry.name, ()) and occasion not in frame.occasions:
        frame.occasions += (occasion,)


def due(frame: PlaybookFrame, rules: Rules) -> str | None:
    """The occasion whose handlers must run before the playbook does anything else."""
    if frame.client_call:
        return None
    if frame.occasions and not frame.agenda:
        return frame.occasions[0]
    occasion = "before_action" if frame.agenda else "before_model"
    return (
        occasion if occasion in rules.handlers.get(frame.entry.name, ()) and not frame.handlers_ran else None
    )


def take_result(step: StepContext, frame: PlaybookFrame, result: HandlersResult) -> None:
    if result.fired:
        step.record(events.HandlersRan(invocation=frame.id, result=result), actor="bot")
    frame.occasions = tuple(occasion for occasion in frame.occasions if occasion != result.occasion)
    frame.handlers_ran = result.occasion.startswith("before_")
    step.set_parameters(result.changes)
    for message in result.said:
        step.say(message)
    text = "\n".join(message.text for message in result.said if message.text)
    if result.forced:  # The handler's action goes into the transcript as if the model had chosen it.
        if frame.agenda:
            transcript.abandon_agenda(frame, "Not run: a rule of this playbook chose another action.")
        call = replace(result.forced.call, id=f"rule_{step.next_number()}")
        frame.transcript += (ModelMessage(text=text, calls=(call,)),)
        frame.agenda, frame.handlers_ran = (replace(result.forced, call=call),), True
        step.turn.steps += 1
    elif text:
        transcript.add(frame, ModelMessage(text=text))
    if result.said and not (frame.handlers_ran or frame.occasions or result.occasion == "start"):
        step.end_turn()
