"""The guards for which a worker asks the store, held against one run's own facts."""

from playcall.audit.replay.recording import plain
from playcall.core.journal import EventKind, JournalEvent
from playcall.engine.records.effects import CallTool, ToolResult
from playcall.playbooks import guards

_TELLING = (EventKind.TURN, EventKind.TOOL_CALLED, EventKind.TOOL_ANSWERED)


def refusal(call: CallTool, events: list[JournalEvent]) -> ToolResult | None:
    use = call.use
    if not use.needs_store:
        return None
    bodies = [(event.kind, plain(event.body)) for event in events if event.kind in _TELLING]
    if why := guards.groundless(use, guards.sources(call.session, bodies)):
        return ToolResult(status="error", output=why)
    claims = {
        body["key"]
        for kind, body in bodies
        if kind == EventKind.TOOL_CALLED and body["use"].get("once") == use.once
    }
    statuses = {
        body["key"]: body["result"].get("status") for kind, body in bodies if kind == EventKind.TOOL_ANSWERED
    }
    if any(statuses.get(key, "error") != "error" for key in claims):
        return ToolResult(status="error", output=guards.done_before(use))
    return None
