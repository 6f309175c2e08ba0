"""What an administrator does in an incident."""

from fastapi import APIRouter

from playcall.api.bodies import In
from playcall.api.caller import Caller
from playcall.gateway.admin.incidents import Bulk
from playcall.store.incidents import IncidentAction

router = APIRouter(prefix="/v1/incident", tags=["incidents"])


class WhyIn(In):
    reason: str
    """It stays in the log, so give nothing personal."""


class ToolSwitchIn(WhyIn):
    tool: str
    """TOOL for all of its writes, or TOOL.ACTION."""


class RollbackIn(WhyIn):
    release: str | None = None
    """Left out, the one before the current release."""


class BulkMoveIn(WhyIn):
    source: str | None = None
    """The release to leave. Left out, every other release of the agent."""
    release: str | None = None
    """Left out, the current one."""


@router.get("")
async def what_is_off(playcall: Caller) -> list[IncidentAction]:
    """The log entries of whatever is switched off now."""
    return await playcall.incidents.in_force()


@router.get("/log")
async def incident_log(playcall: Caller, before: int | None = None, limit: int = 100) -> list[IncidentAction]:
    """Who did what, when and why, newest first."""
    return await playcall.incidents.history(before=before, limit=limit)


@router.post("/tool-off")
async def switch_tool_off(playcall: Caller, given: ToolSwitchIn) -> IncidentAction:
    """Refuse a tool's writes in every release."""
    return await playcall.incidents.tool_off(given.tool, given.reason)


@router.post("/tool-on")
async def switch_tool_on(playcall: Caller, given: ToolSwitchIn) -> IncidentAction:
    return await playcall.incidents.tool_on(given.tool, given.reason)


@router.post("/bot-off")
async def switch_bot_off(playcall: Caller, given: WhyIn) -> IncidentAction:
    """Send everyone to people."""
    return await playcall.incidents.bot_off(given.reason)


@router.post("/bot-on")
async def switch_bot_on(playcall: Caller, given: WhyIn) -> IncidentAction:
    return await playcall.incidents.bot_on(given.reason)


@router.post("/hand-back")
async def hand_back_in_bulk(playcall: Caller, given: WhyIn) -> Bulk:
    """Return to the bot what went to people only because it was off, and still waits."""
    return await playcall.incidents.hand_back(given.reason)


@router.post("/rollback")
async def roll_back(playcall: Caller, given: RollbackIn) -> IncidentAction:
    """New conversations begin on an earlier release."""
    return await playcall.incidents.roll_back(given.reason, given.release)


@router.post("/move")
async def move_in_bulk(playcall: Caller, given: BulkMoveIn) -> Bulk:
    """Move open conversations to another release."""
    return await playcall.incidents.move(given.reason, source=given.source, release=given.release)
