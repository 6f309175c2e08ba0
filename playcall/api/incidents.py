"""What an administrator does in an incident."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import APIRouter

from playcall.api.bodies import In
from playcall.api.caller import Caller
from playcall.gateway.admin.incidents import Incidents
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


def _add_action(path: str, name: str, run: Callable[..., Awaitable[object]], body_type: type[WhyIn]) -> None:
    """A route that passes its body to a method of `Incidents`, from which it has its result and description."""

    async def action(playcall: Caller, body: Any) -> Any:
        return await run(playcall.incidents, **dict(body))

    action.__annotations__ |= {"body": body_type, "return": run.__annotations__["return"]}
    router.post(path, name=name, description=inspect.getdoc(run))(action)


_add_action("/tool-off", "switch_tool_off", Incidents.tool_off, ToolSwitchIn)
_add_action("/tool-on", "switch_tool_on", Incidents.tool_on, ToolSwitchIn)
_add_action("/bot-off", "switch_bot_off", Incidents.bot_off, WhyIn)
_add_action("/bot-on", "switch_bot_on", Incidents.bot_on, WhyIn)
_add_action("/hand-back", "hand_back_in_bulk", Incidents.hand_back, WhyIn)
_add_action("/rollback", "roll_back", Incidents.roll_back, RollbackIn)
_add_action("/move", "move_in_bulk", Incidents.move, BulkMoveIn)
