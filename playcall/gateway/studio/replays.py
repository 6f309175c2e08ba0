"""Replays a stored conversation against the agent as it now stands."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio.client import WorkflowFailureError
from temporalio.exceptions import TimeoutError as TimedOut
from temporalio.service import RPCError

from playcall.audit.reads import note_read
from playcall.core.errors import Erased, Unavailable
from playcall.core.records import Record
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.service import Service, check_id, new_id
from playcall.gateway.studio.studio import staged_draft
from playcall.store.journal import conversations
from playcall.workflows.comparison import REPLAY, Replay
from playcall.workflows.contract import root_id

TIMEOUT = timedelta(minutes=10)
_HEARTBEAT = timedelta(seconds=30)


class ReplayComparison(Record, frozen=True, kw_only=True):
    release: str
    draft: bool
    """Otherwise the release is the deployed one."""
    comparison: dict[str, Any]
    """As in the report of `playcall replay --against --json`."""


class Replays(Service):
    async def compare(self, conversation: str, folder: Path | None = None) -> ReplayComparison:
        """Against the draft in `folder` if that is the conversation's agent, or else its deployed release."""
        backend = self._backend
        self.principal.require(Permission.AUDIT, check_id("conversation id", conversation))
        await backend.dispatcher.settled(conversation)
        found = await self._store.read(conversations.get, conversation)
        if found.erased_at is not None:
            raise Erased(conversation)
        draft = await staged_draft(backend, folder) if folder else None
        ours = draft and draft.agent.name == found.agent
        release = draft if draft and ours else await backend.releases.current(found.agent)
        await self._store.write(note_read, conversation, self.principal.actor, "replay")
        try:
            # Its result quotes the conversation, and an erasure finds the history by this id.
            result = await backend.temporal.execute_workflow(
                REPLAY,
                Replay(conversation=conversation, release=release.id),
                id=f"{root_id(conversation)}/replay-{new_id()}",
                task_queue=backend.tuning.task_queue,
                task_timeout=_HEARTBEAT,
                execution_timeout=TIMEOUT,
            )
        except RPCError as error:
            raise Unavailable("Temporal does not answer.") from error
        except WorkflowFailureError as error:
            if isinstance(error.cause, TimedOut):
                raise Unavailable("The replay took too long. Use `playcall replay --against`.") from error
            raise Unavailable("The replay broke off. The worker's log has the cause.") from error
        return ReplayComparison(release=release.id, draft=bool(ours), comparison=result)
