"""Erasure and legal holds."""

from contextlib import suppress

from temporalio.service import RPCError

from playcall.audit.erasing import delete_histories
from playcall.core.errors import Conflict, NotFound
from playcall.engine.records import commands
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.service import Service, check_id
from playcall.store.privacy import erasure


class Privacy(Service):
    """A `reason` stays in the journal for good, so give a case number and nothing personal."""

    async def erase(self, conversation: str, reason: str = "", *, close: bool = False) -> None:
        """Erase all content, for good. An open conversation is refused, unless `close` is set."""
        await self._authorise(conversation)
        if close:
            with suppress(NotFound):  # In its first turn, only Temporal knows of it.
                await self._store.write(erasure.check_erasable, conversation, reason)
            with suppress(Conflict):  # It has ended already.
                await self._command(conversation, commands.Close(reason="Closed for erasure."))
        await self._store.write(erasure.erase, conversation, self.principal.actor, reason)
        # The workers' sweep repeats both steps until they are done.
        await self._store.scrub()
        with suppress(RPCError):
            await delete_histories(self._backend.temporal, conversation)

    async def hold(self, conversation: str, reason: str = "") -> None:
        """Until it is lifted, neither a request nor retention erases the conversation."""
        await self._authorise(conversation)
        await self._store.write(erasure.set_legal_hold, conversation, True, self.principal.actor, reason)

    async def lift(self, conversation: str, reason: str = "") -> None:
        await self._authorise(conversation)
        await self._store.write(erasure.set_legal_hold, conversation, False, self.principal.actor, reason)

    async def _authorise(self, conversation: str) -> None:
        self.principal.require(Permission.ADMINISTER, conversation)
        await self._backend.dispatcher.settled(check_id("conversation id", conversation))
