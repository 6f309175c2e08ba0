"""What the parts of the client share."""

import asyncio
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError

from playcall.core.errors import BadInput, Conflict, Unavailable
from playcall.engine.records.commands import Arguments
from playcall.engine.records.requests import Reply
from playcall.gateway.auth.permissions import Principal
from playcall.gateway.dispatch import Dispatcher, Tuning
from playcall.store.releases import Releases, current
from playcall.store.store import Store
from playcall.temporal.readiness import check_services

if TYPE_CHECKING:
    from playcall.gateway.rate_limits import RequestMonitor

ID_PATTERN = r"^[A-Za-z0-9_+@-][A-Za-z0-9_.:+@=-]{0,127}$"
_ID = re.compile(ID_PATTERN)


def check_id(what: str, value: str) -> str:
    if not _ID.fullmatch(value):
        raise BadInput(f"The {what} must be 1 to 128 letters, digits or `_.:+@=-`, and not start with `.:=`.")
    return value


def new_id() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Backend:
    """One for each gateway process."""

    temporal: Client
    store: Store
    releases: Releases
    dispatcher: Dispatcher
    tuning: Tuning
    monitor: "RequestMonitor | None" = None

    async def check_ready(self) -> None:
        if self.monitor and self.monitor.stopping:
            raise Unavailable("This gateway is stopping.")
        await check_services(self.temporal, self.store, self.tuning.task_queue, current)

    async def run_apart(
        self, workflow: str, arguments: Sequence[object], result_type: Any, actor: str
    ) -> Any:
        """Run a short workflow that belongs to no conversation."""
        try:
            async with asyncio.timeout(self.tuning.turn_timeout):
                return await self.temporal.execute_workflow(
                    workflow,
                    args=arguments,
                    id=f"playcall-{workflow}/{new_id()}",
                    task_queue=self.tuning.task_queue,
                    task_timeout=timedelta(seconds=self.tuning.task_timeout),
                    execution_timeout=timedelta(seconds=self.tuning.turn_timeout),
                    result_type=result_type,
                    memo={"actor": actor},
                )
        except (TimeoutError, WorkflowFailureError, RPCError) as error:
            raise Unavailable("No answer came in time. Are Temporal and a worker running?") from error


class Service:
    """A group of operations, done as one caller. Each checks its permission first."""

    def __init__(self, backend: Backend, principal: Principal) -> None:
        self._backend, self._store, self.principal = backend, backend.store, principal

    async def _command(self, conversation: str, arguments: Arguments, id: str | None = None) -> Reply:
        check_id("conversation id", conversation)
        command = arguments.command(check_id("id", id or new_id()), self.principal.actor)
        reply = await self._backend.dispatcher.command(conversation, command)
        if reply.refusal:
            raise Conflict(reply.refusal)
        return reply
