"""What an administrator does in an incident."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from playcall.core.concurrency import each_of
from playcall.core.errors import Conflict, Ended, NotFound
from playcall.gateway.admin.kill_switches import KillSwitches
from playcall.gateway.admin.operations import Operations
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.desk.tickets import Desk
from playcall.gateway.service import Service, check_id
from playcall.store import incidents
from playcall.store.incidents import IncidentAction

_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class BulkResult:
    """The result of changing many conversations at once."""

    deed: IncidentAction
    """Its entry in the incident log."""
    done: int
    refused: dict[str, str]
    """Why, for each conversation or ticket that stays as it was."""


class Incidents(Service, KillSwitches):
    """A bulk change that is cut short carries on where it stopped when it is asked for again."""

    async def move(self, reason: str, *, source: str | None = None, release: str | None = None) -> BulkResult:
        """Move the open conversations of `source`, or of any other release, to `release` or the current one."""
        self.principal.require(Permission.ADMINISTER)
        cache = self._backend.releases
        old = await cache.get(check_id("release", source)) if source else None
        agent = old.agent.name if old else None
        target = await (cache.get(check_id("release", release)) if release else cache.current(agent))
        if old and (old.id == target.id or agent != target.agent.name):
            raise Conflict(f"Conversations cannot move from release {old.id} to {target.id}. Name another.")
        found = await self._store.read(incidents.to_move, target.agent.name, source, target.id)
        move = partial(Operations(self._backend, self.principal).move, release=target.id)
        return await self._change_all(found, move, "move", f"{source or 'all'} to {target.id}", reason)

    async def hand_back(self, reason: str) -> BulkResult:
        """Return to the bot what went to people only because it was off, and still waits for one of them."""
        self.principal.require(Permission.ADMINISTER)
        await self._backend.dispatcher.settled()
        if await self._store.read(incidents.why_bot_is_off):
            raise Conflict("The bot is still off. Switch it on first.")
        desk = Desk(self._backend, self.principal)

        async def hand_back(ticket: str) -> None:
            if (details := await desk.ticket(ticket)).state != "waiting":
                raise Conflict("Somebody has taken it.")
            summary = "Nobody has dealt with this. Answer what the customer last asked."
            await desk.hand_back(ticket, summary, keep=[wait.name for wait in details.waits], speak=True)

        found = await self._store.read(incidents.waiting_because_bot_was_off)
        return await self._change_all(found, hand_back, "hand-back", "", reason)

    async def _change_all(
        self,
        names: Sequence[str],
        change: Callable[[str], Awaitable[None]],
        action: incidents.Action,
        target: str,
        reason: str,
    ) -> BulkResult:
        await self._backend.check_ready()  # Any other Temporal would report every conversation as lost.
        entry = await self._act(reason, partial(incidents.record, action=action, target=target))
        done, refused = list[str](), dict[str, str]()

        async def one(name: str) -> None:
            try:
                await change(name)
                done.append(name)
            except Ended:
                pass
            except (Conflict, NotFound) as error:
                refused[name] = str(error)

        await each_of(names, one, _AT_ONCE)
        return BulkResult(deed=entry, done=len(done), refused=refused)
