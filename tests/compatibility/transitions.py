"""Calls of the state machine as JSON, so that a later release can make the same calls and compare."""

import gzip
import json
from pathlib import Path

import msgspec

from playcall.core.errors import PlaycallError
from playcall.engine.machine.step import Frame, Position, admit, after_loss, start, step
from playcall.engine.records import effects
from playcall.engine.records.flow_effects import FlowResult, HandlersResult, RunFlow, RunHandlers
from playcall.engine.records.requests import Request
from playcall.engine.records.state import ConversationState, Start

RECORDINGS = sorted(Path(__file__).parent.glob("engine-*/transitions.jsonl.gz"))

# Recordings hold these labels and no class names. Rename a class as you like, but never change a label.
CLASSES = {
    "begin": effects.Begin,
    "arrived": effects.Arrived,
    "wake": effects.Wake,
    "model_result": effects.ModelResult,
    "flow_result": FlowResult,
    "handlers_result": HandlersResult,
    "summarised": effects.Summarised,
    "failed": effects.Failed,
    "preempted": effects.Preempted,
    "tool_result": effects.ToolResult,
    "returned": effects.Returned,
    "upgrade": effects.Upgrade,
    "deliver": effects.Deliver,
    "flush": effects.Flush,
    "call_model": effects.CallModel,
    "run_flow": RunFlow,
    "run_handlers": RunHandlers,
    "call_tool": effects.CallTool,
    "invoke": effects.Invoke,
    "return": effects.Return,
    "idle": effects.Idle,
}
LABELS = {kind: label for label, kind in CLASSES.items()}
FUNCTIONS = {"step": step, "admit": admit, "start": start, "after_loss": after_loss}


def describe_call(function, *arguments):
    """A call of one of `FUNCTIONS`, ready for msgspec to encode."""
    match function, arguments:
        case "step", ((frame, state), incoming, now):
            given = {"frame": frame, "state": state, "input": {LABELS[type(incoming)]: incoming}, "now": now}
        case "admit", ((frame, state), request):
            given = {"frame": frame, "state": state, "request": request}
        case "start", (begin, now):
            given = {"start": begin, "now": now}
        case "after_loss", (state, stored, workflow):
            given = {"state": state, "stored": stored, "workflow": workflow}
    return {"function": function, "given": given}


def plain(value):
    return json.loads(msgspec.json.encode(value))


def make_call(function, given):
    """Decode the arguments with today's types, call today's function, and give its result as plain JSON."""

    def read(value, kind):
        return msgspec.json.decode(msgspec.json.encode(value), type=kind)

    def position():
        return Position(read(given["frame"], Frame), read(given["state"], ConversationState))

    match function:
        case "step":
            [(label, incoming)] = given["input"].items()
            (frame, state), caused = step(position(), read(incoming, CLASSES[label]), given["now"])
            labelled = [{LABELS.get(type(effect), type(effect).__name__): effect} for effect in caused]
            return plain({"effects": labelled, "state": state, "frame": frame})
        case "admit":
            try:
                admit(position(), read(given["request"], Request))
            except PlaycallError as error:  # Its words are stored nowhere, and so are free to change.
                return {"refused": error.status}
            return {"refused": None}
        case "start":
            frame, state = start(read(given["start"], Start), given["now"])
            return plain({"state": state, "frame": frame})
        case "after_loss":
            outcome, state = after_loss(
                read(given["state"], ConversationState), given["stored"], given["workflow"]
            )
            return plain({"outcome": outcome, "state": state})
    raise LookupError(f"No function is labelled {function}.")


def version_of(transition):
    """The engine version that the conversation has after the call. The first version's states name none."""
    state = transition["result"].get("state") or transition["given"]["state"]
    return state["session"].get("version", 1)


def load(file):
    return [json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]


def save(file, transitions):
    lines = (msgspec.json.encode(transition) + b"\n" for transition in transitions)
    file.write_bytes(gzip.compress(b"".join(lines), mtime=0))
