"""What authors and operators do: deploy releases, and close or move conversations."""

from playcall.core.errors import Conflict, TooLarge
from playcall.engine.records import commands
from playcall.engine.records.rules import rules_of
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.service import Service, check_id
from playcall.gateway.validation import MAX_TURN_BYTES, validate_json
from playcall.playbooks.release import Release
from playcall.store import releases
from playcall.store.journal import conversations

MAX_REASON = 1000


class Operations(Service):
    async def deploy(self, release: Release) -> None:
        """New conversations begin on this release. Running ones stay on theirs."""
        self.principal.require(Permission.AUTHOR)
        await self._store.write(releases.deploy, release, self.principal.actor)

    async def close(self, conversation: str, reason: str = "") -> None:
        """End a conversation now. A write that has been sent is finished first."""
        self.principal.require(Permission.OPERATE, conversation)
        if len(reason) > MAX_REASON:
            raise TooLarge(f"The reason has {len(reason):,} characters; the limit is {MAX_REASON:,}.")
        validate_json("reason", reason, MAX_TURN_BYTES)
        await self._command(conversation, commands.Close(reason=reason))

    async def move(self, conversation: str, release: str | None = None) -> None:
        """Carry a conversation on with another release: by default, its agent's latest."""
        self.principal.require(Permission.OPERATE, conversation)
        await self._backend.dispatcher.settled(check_id("conversation id", conversation))
        agent = (await self._store.read(conversations.get, conversation)).agent
        cache = self._backend.releases
        target = await (cache.current(agent) if release is None else cache.get(check_id("release", release)))
        if target.agent.name != agent:
            raise Conflict(f"Release {target.id} is of the agent {target.agent.name}, not of {agent}.")
        names = (*target.playbooks, *target.flows)
        move = commands.MoveToRelease(release=target.id, rules=rules_of(target), names=names)
        await self._command(conversation, move)
