"""The kill switches. Each action is logged, with who, when and why."""

from collections.abc import Callable
from functools import partial

from playcall.core.errors import BadInput
from playcall.core.logs import log
from playcall.gateway.auth.permissions import Permission, Principal
from playcall.store import incidents
from playcall.store.incidents import IncidentAction
from playcall.store.store import Store

MAX_REASON = 500
MAX_PAGE = 1000


class KillSwitches:
    """These need only the store, and so work while Temporal or the workers are in trouble."""

    def __init__(self, store: Store, principal: Principal) -> None:
        self._store, self.principal = store, principal

    async def in_force(self) -> list[IncidentAction]:
        """The log entries of whatever is switched off now."""
        self.principal.require(Permission.ADMINISTER)
        return await self._store.read(incidents.in_force)

    async def history(self, *, before: int | None = None, limit: int = 100) -> list[IncidentAction]:
        """Newest first. Go on with the last one's `number` as `before`."""
        self.principal.require(Permission.AUDIT)
        if not (0 < limit <= MAX_PAGE and 0 <= (before or 0) < 2**31):
            raise BadInput(f"The limit is 1 to {MAX_PAGE:,}, and `before` is the number of an entry.")
        return await self._store.read(incidents.history, before, limit)

    async def tool_off(self, tool: str, reason: str) -> IncidentAction:
        """Refuse the writes of TOOL, or the one write TOOL.ACTION, in every release."""
        return await self._act(reason, partial(incidents.switch_tool_off, tool=tool.strip()))

    async def tool_on(self, tool: str, reason: str) -> IncidentAction:
        """Allow a tool's writes again."""
        return await self._act(reason, partial(incidents.switch_on, switch="tool-off", target=tool.strip()))

    async def bot_off(self, reason: str) -> IncidentAction:
        """Every conversation, running or new, goes to people as soon as the bot would act in it."""
        return await self._act(reason, partial(incidents.switch_off, switch="bot-off", target=""))

    async def bot_on(self, reason: str) -> IncidentAction:
        """Conversations that went to people stay with them until they are handed back."""
        return await self._act(reason, partial(incidents.switch_on, switch="bot-off", target=""))

    async def roll_back(self, reason: str, release: str | None = None) -> IncidentAction:
        """New conversations begin on an earlier release. Running ones stay on theirs until they are moved."""
        return await self._act(reason, partial(incidents.roll_back, release=release))

    async def _act(self, reason: str, change: Callable[..., IncidentAction]) -> IncidentAction:
        self.principal.require(Permission.ADMINISTER)
        if not (0 < len(reason := reason.strip()) <= MAX_REASON and reason.isprintable()):
            raise BadInput(f"Give a reason: one line of at most {MAX_REASON} characters.")
        entry = await self._store.write(change, actor=self.principal.actor, reason=reason)
        log.warning("incident", action=entry.action, target=entry.target, actor=entry.actor)
        return entry
