"""What an administrator does in an incident. Each deed is logged, with who, when and why."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from playcall.gateway.access import Permission, Principal
from playcall.gateway.desk import Desk
from playcall.gateway.operations import Operations
from playcall.gateway.service import Service, check_id
from playcall.logs import log
from playcall.playbooks.errors import BadInput, Conflict, Ended, NotFound
from playcall.pool import each_of
from playcall.store import incidents
from playcall.store.incidents import Deed
from playcall.store.store import Store

MAX_REASON = 500
MAX_PAGE = 1000
_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class Bulk:
    deed: Deed
    done: int
    refused: dict[str, str]
    """Why, for each conversation or ticket that stays as it was."""


class Switchboard:
    """These need only the store, and so work while Temporal or the workers are in trouble."""

    def __init__(self, store: Store, principal: Principal) -> None:
        self._store, self.principal = store, principal

    async def in_force(self) -> list[Deed]:
        """The deeds that switched off whatever is off now."""
        self.principal.require(Permission.ADMINISTER)
        return await self._store.read(incidents.in_force)

    async def history(self, *, before: int | None = None, limit: int = 100) -> list[Deed]:
        """Newest first. Go on with the last one's `number` as `before`."""
        self.principal.require(Permission.AUDIT)
        if not (0 < limit <= MAX_PAGE and 0 <= (before or 0) < 2**31):
            raise BadInput(f"The limit is 1 to {MAX_PAGE:,}, and `before` is the number of an entry.")
        return await self._store.read(incidents.history, before, limit)

    async def tool_off(self, tool: str, reason: str) -> Deed:
        """Refuse the writes of TOOL, or the one write TOOL.ACTION, in every release."""
        return await self._do(reason, partial(incidents.switch_tool_off, tool=tool.strip()))

    async def tool_on(self, tool: str, reason: str) -> Deed:
        return await self._do(reason, partial(incidents.restore, switch="tool-off", target=tool.strip()))

    async def bot_off(self, reason: str) -> Deed:
        """Every conversation, running or new, goes to people as soon as the bot would act in it."""
        return await self._do(reason, partial(incidents.throw, switch="bot-off", target=""))

    async def bot_on(self, reason: str) -> Deed:
        """Conversations that went to people stay with them until they are handed back."""
        return await self._do(reason, partial(incidents.restore, switch="bot-off", target=""))

    async def roll_back(self, reason: str, release: str | None = None) -> Deed:
        """New conversations begin on an earlier release. Running ones stay on theirs until they are moved."""
        return await self._do(reason, partial(incidents.roll_back, release=release))

    async def _do(self, reason: str, change: Callable[..., Deed]) -> Deed:
        self.principal.require(Permission.ADMINISTER)
        if not (0 < len(reason := reason.strip()) <= MAX_REASON and reason.isprintable()):
            raise BadInput(f"Give a reason: one line of at most {MAX_REASON} characters.")
        deed = await self._store.write(change, actor=self.principal.actor, reason=reason)
        log.warning("incident", action=deed.action, target=deed.target, actor=deed.actor)
        return deed


class Incidents(Service, Switchboard):
    """A bulk change that is cut short carries on where it stopped when it is asked for again."""

    async def move(self, reason: str, *, source: str | None = None, release: str | None = None) -> Bulk:
        """Move the open conversations of `source`, or of any other release, to `release` or the current one."""
        self.principal.require(Permission.ADMINISTER)
        cache = self._backend.releases
        left = await cache.get(check_id("release", source)) if source else None
        agent = left.agent.name if left else None
        target = await (cache.get(check_id("release", release)) if release else cache.current(agent))
        if left and (left.id == target.id or agent != target.agent.name):
            raise Conflict(f"Conversations cannot move from release {left.id} to {target.id}. Name another.")
        found = await self._store.read(incidents.to_move, target.agent.name, source, target.id)
        move = partial(Operations(self._backend, self.principal).move, release=target.id)
        return await self._each(found, move, "move", f"{source or 'all'} to {target.id}", reason)

    async def hand_back(self, reason: str) -> Bulk:
        """Return to the bot what went to people only because it was off, and still waits for one of them."""
        self.principal.require(Permission.ADMINISTER)
        await self._backend.dispatcher.settled()
        if await self._store.read(incidents.why_bot_is_off):
            raise Conflict("The bot is still off. Switch it on first.")
        desk = Desk(self._backend, self.principal)

        async def hand_back(ticket: str) -> None:
            if (case := await desk.ticket(ticket)).state != "waiting":
                raise Conflict("Somebody has taken it.")
            summary = "Nobody has dealt with this. Answer what the customer last asked."
            await desk.hand_back(ticket, summary, keep=[wait.name for wait in case.waits], speak=True)

        return await self._each(
            await self._store.read(incidents.diverted), hand_back, "hand-back", "", reason
        )

    async def _each(
        self,
        names: Sequence[str],
        change: Callable[[str], Awaitable[None]],
        action: incidents.Action,
        target: str,
        reason: str,
    ) -> Bulk:
        await self._backend.check_ready()  # Any other Temporal would report every conversation as lost.
        deed = await self._do(reason, partial(incidents.note, action=action, target=target))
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
        return Bulk(deed=deed, done=len(done), refused=refused)
