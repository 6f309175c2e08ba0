"""The Python client. The HTTP API, the commands and every other front end go through it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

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
from playcall.gateway.service import Backend, Service
from playcall.gateway.sessions import Sessions
from playcall.gateway.studio.replays import Replays
from playcall.store.engine_version import announcing
from playcall.store.releases import Releases
from playcall.store.store import Store
from playcall.temporal.connection import connect_temporal

if TYPE_CHECKING:
    from playcall.gateway.rate_limits import RequestMonitor
    from playcall.gateway.studio.studio import Studio

S = TypeVar("S", bound="Studio")
G = TypeVar("G", bound=Service)


class _Group(Generic[G]):
    """An attribute that gives a group of operations, acting as the client's caller."""

    def __init__(self, service: type[G]) -> None:
        self._service = service

    def __get__(self, client: Service, owner: type) -> G:
        if client is None:  # `help` and `inspect` look it up on the class.
            return self
        return self._service(client._backend, client.principal)


class Playcall(Chat):
    """Turns and messages are its own methods. Everything else is in groups, such as `operations`."""

    audit = _Group(Audit)
    companion = _Group(Companion)
    desk = _Group(Desk)
    incidents = _Group(Incidents)
    operations = _Group(Operations)
    overview = _Group(Overview)
    participants = _Group(Participants)
    privacy = _Group(Privacy)
    replays = _Group(Replays)
    sessions = _Group(Sessions)
    tokens = _Group(Tokens)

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
    def keys(self) -> Keys:
        return Keys(self._store, self.principal)

    @property
    def search(self) -> Search:
        return Search(self._store, self.principal, self._backend.dispatcher.settled)

    def studio(self, part: type[S], folder: Path | None) -> S:
        """`Studio`, or one of its parts, for the draft in this folder."""
        return part(self._backend, self.principal, folder)

    async def check_ready(self) -> None:
        """Raise `Unavailable`, with the cause, unless turns can be served."""
        await self._backend.check_ready()
