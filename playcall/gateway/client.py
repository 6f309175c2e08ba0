"""The Python client. The HTTP API, the commands and every other front end go through it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from temporalio.client import Client, TLSConfig

from playcall.gateway.admin.audit import Audit
from playcall.gateway.admin.incidents import Incidents
from playcall.gateway.admin.operations import Operations
from playcall.gateway.admin.overview import Overview
from playcall.gateway.admin.privacy import Privacy
from playcall.gateway.admin.search import Search
from playcall.gateway.admin.tokens import Tokens
from playcall.gateway.auth.keys import Keys
from playcall.gateway.auth.permissions import OWNER, Principal
from playcall.gateway.chat import Chat
from playcall.gateway.companion.companion import Companion
from playcall.gateway.desk.tickets import Desk
from playcall.gateway.dispatch import Dispatcher, Tuning
from playcall.gateway.participants import Participants
from playcall.gateway.service import Backend
from playcall.gateway.sessions import Sessions
from playcall.gateway.studio.replays import Replays
from playcall.store.engine_version import announcing
from playcall.store.releases import Releases
from playcall.store.store import Store
from playcall.workflows.connection import connect_temporal

if TYPE_CHECKING:
    from playcall.gateway.rate_limits import RequestMonitor
    from playcall.gateway.studio.studio import Studio

S = TypeVar("S", bound="Studio")


class Playcall(Chat):
    """Turns and messages are its own methods. Everything else is in groups, such as `operations`."""

    @classmethod
    @asynccontextmanager
    async def connect(
        cls,
        *,
        temporal: str,
        database: Path | str,
        namespace: str = "default",
        task_queue: str = Tuning.task_queue,
        tls: bool | TLSConfig | None = None,
        api_key: str | None = None,
    ) -> AsyncIterator["Playcall"]:
        """`temporal` is HOST:PORT, and `database` a SQLite file or a database URL. The rest are Temporal's."""
        client = await connect_temporal(temporal, namespace=namespace, tls=tls, api_key=api_key)
        tuning = Tuning(task_queue=task_queue)
        async with Store.open(database) as store, cls.over(client, store, tuning) as playcall:
            yield playcall

    @classmethod
    @asynccontextmanager
    async def over(
        cls,
        temporal: Client,
        store: Store,
        tuning: Tuning | None = None,
        monitor: "RequestMonitor | None" = None,
    ) -> AsyncIterator["Playcall"]:
        """Share connections with a worker in this process, which also brings its tokens to `stream`."""
        tuning = tuning or Tuning()
        dispatcher = Dispatcher(temporal, store, tuning)
        try:
            async with announcing(store):
                yield cls(Backend(temporal, store, Releases(store), dispatcher, tuning, monitor), OWNER)
        finally:
            await asyncio.shield(dispatcher.aclose())

    def acting_as(self, principal: Principal) -> "Playcall":
        """Front ends call this once for each request, so it is where a caller's rate is limited."""
        if self._backend.monitor:
            self._backend.monitor.admit(principal)
        return Playcall(self._backend, principal)

    @property
    def incidents(self) -> Incidents:
        return Incidents(self._backend, self.principal)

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

    def studio(self, part: type[S], folder: Path | None) -> S:
        """`Studio`, or one of its parts, for the draft in this folder."""
        return part(self._backend, self.principal, folder)

    @property
    def replays(self) -> Replays:
        return Replays(self._backend, self.principal)

    @property
    def tokens(self) -> Tokens:
        return Tokens(self._backend, self.principal)

    async def check_ready(self) -> None:
        """Raise `Unavailable`, with the cause, unless turns can be served."""
        await self._backend.check_ready()
