"""The Python client. The HTTP API, the commands and every other front end go through it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError

from playcall.gateway.access import OWNER, Principal
from playcall.gateway.audit import Audit
from playcall.gateway.chat import Chat
from playcall.gateway.companion import Companion
from playcall.gateway.desk import Desk
from playcall.gateway.dispatch import Dispatcher, Tuning
from playcall.gateway.keys import Keys
from playcall.gateway.operations import Operations
from playcall.gateway.overview import Overview
from playcall.gateway.participants import Participants
from playcall.gateway.privacy import Privacy
from playcall.gateway.search import Search
from playcall.gateway.service import Backend
from playcall.gateway.sessions import Sessions
from playcall.gateway.tokens import Tokens
from playcall.playbooks.errors import NotFound, Unavailable
from playcall.store.releases import Releases
from playcall.store.store import Store
from playcall.workflows.connection import connect_temporal


class Playcall(Chat):
    """Turns and messages are its own methods. Everything else is in groups, such as `operations`."""

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, *, temporal: str, database: Path | str, namespace: str = "default", tuning: Tuning | None = None
    ) -> AsyncIterator["Playcall"]:
        """`temporal` is HOST:PORT, and `database` a SQLite file or a database URL."""
        client = await connect_temporal(temporal, namespace=namespace)
        async with Store.open(database) as store, cls.over(client, store, tuning) as playcall:
            yield playcall

    @classmethod
    @asynccontextmanager
    async def over(
        cls, temporal: Client, store: Store, tuning: Tuning | None = None
    ) -> AsyncIterator["Playcall"]:
        """Share connections with a worker in this process, which also brings its tokens to `stream`."""
        tuning = tuning or Tuning()
        dispatcher = Dispatcher(temporal, store, tuning)
        try:
            yield cls(Backend(temporal, store, Releases(store), dispatcher, tuning), OWNER)
        finally:
            await asyncio.shield(dispatcher.aclose())

    def acting_as(self, principal: Principal) -> "Playcall":
        return Playcall(self._backend, principal)

    @property
    def operations(self) -> Operations:
        return Operations(self._backend, self.principal)

    @property
    def desk(self) -> Desk:
        return Desk(self._backend, self.principal)

    @property
    def companion(self) -> Companion:
        return Companion(self._backend, self.principal)

    @property
    def sessions(self) -> Sessions:
        return Sessions(self._backend, self.principal)

    @property
    def participants(self) -> Participants:
        return Participants(self._backend, self.principal)

    @property
    def audit(self) -> Audit:
        return Audit(self._backend, self.principal)

    @property
    def privacy(self) -> Privacy:
        return Privacy(self._backend, self.principal)

    @property
    def keys(self) -> Keys:
        return Keys(self._store, self.principal)

    @property
    def search(self) -> Search:
        return Search(self._store, self.principal, self._backend.dispatcher.settled)

    @property
    def overview(self) -> Overview:
        return Overview(self._backend, self.principal)

    @property
    def tokens(self) -> Tokens:
        return Tokens(self._backend, self.principal)

    async def check_ready(self) -> None:
        """Raise `Unavailable`, with the cause, unless turns can be served."""
        backend = self._backend
        request = DescribeTaskQueueRequest(
            namespace=backend.temporal.namespace,
            task_queue=TaskQueue(name=backend.tuning.task_queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        try:
            await backend.releases.current()
            queue = await backend.temporal.workflow_service.describe_task_queue(
                request, timeout=timedelta(seconds=2)
            )
        except NotFound as error:
            raise Unavailable(str(error)) from error
        except RPCError as error:
            raise Unavailable("Temporal does not answer.") from error
        if not queue.pollers:
            raise Unavailable("No worker is running.")
