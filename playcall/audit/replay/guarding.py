"""The guards for which a worker asks the store, held against one run's own facts."""

from playcall.audit.replay.recording import plain
from playcall.playbooks import guards
from playcall.playbooks.facts import Fact, Kind
from playcall.playbooks.machine.effects import CallTool, ToolResult

_TELLING = (Kind.TURN, Kind.TOOL_CALLED, Kind.TOOL_ANSWERED)


def refusal(call: CallTool, facts: list[Fact]) -> ToolResult | None:
    use = call.use
    if not use.needs_store:
        return None
    bodies = [(fact.kind, plain(fact.body)) for fact in facts if fact.kind in _TELLING]
    if why := guards.groundless(use, guards.sources(call.session, bodies)):
        return ToolResult(status="error", output=why)
    claims = {
        body["key"]
        for kind, body in bodies
        if kind == Kind.TOOL_CALLED and body["use"].get("once") == use.once
    }
    statuses = {
        body["key"]: body["result"].get("status") for kind, body in bodies if kind == Kind.TOOL_ANSWERED
    }
    if any(statuses.get(key, "error") != "error" for key in claims):
        return ToolResult(status="error", output=guards.done_before(use))
    return None
