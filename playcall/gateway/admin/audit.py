"""What auditors do. They see sensitive values only as tokens, and each read is recorded."""

import asyncio

from playcall.audit import inspection
from playcall.audit.integrity import IntegrityReport
from playcall.audit.prompts import SeenPrompt
from playcall.audit.signing import Signer
from playcall.audit.timeline import Timeline
from playcall.audit.verifying import verify_store
from playcall.core.logs import log
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.service import Service, check_id


class Audit(Service):
    async def show(self, conversation: str) -> Timeline:
        await self._authorise(conversation)
        return await inspection.show(self._store, conversation, self.principal.actor)

    async def prompt(self, conversation: str, sequence: int) -> SeenPrompt:
        """The prompt of the model call that is the journal's entry `sequence`."""
        await self._authorise(conversation)
        return await inspection.prompt(self._store, conversation, sequence, self.principal.actor)

    async def export(self, conversation: str) -> bytes:
        """A signed bundle, which `playcall audit verify` checks offline."""
        await self._authorise(conversation)
        return await inspection.export(self._store, conversation, self.principal.actor)

    async def verify(self, conversation: str | None = None) -> IntegrityReport:
        """Check one journal in the store, or all."""
        await self._authorise(conversation)
        report = await verify_store(self._store, conversation)
        log.info("verified", conversation=conversation, actor=self.principal.actor, faults=len(report.faults))
        return report

    async def key(self) -> str:
        """The public key that signs bundles."""
        self.principal.require(Permission.AUDIT)
        return (await asyncio.to_thread(Signer.of, self._store)).public

    async def _authorise(self, conversation: str | None) -> None:
        self.principal.require(Permission.AUDIT, conversation)
        if conversation is not None:
            check_id("conversation id", conversation)
        await self._backend.dispatcher.settled(conversation)
