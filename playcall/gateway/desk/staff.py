"""The desk, apart from tickets: people, queues, notices of changes, and webhooks that fail."""

from collections.abc import AsyncIterator
from contextlib import suppress
from time import time
from typing import get_args

from msgspec.structs import asdict

from playcall.core.errors import BadInput, Forbidden, NotFound
from playcall.core.logs import log
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.service import Service
from playcall.playbooks.queues.routing import DEFAULT, hours_of, queues_of
from playcall.store import outbox, ticket_views
from playcall.store.desk import people
from playcall.store.desk.people import DeskAccess, Person, Status
from playcall.store.desk.tickets import DESK
from playcall.store.live import LiveEvent
from playcall.store.outbox import Delivery
from playcall.store.ticket_views import QueueCounts

MAX_NAME = 320
MAX_CHATS = 1000
MAX_DELIVERIES = 1000


class QueueLoad(QueueCounts, frozen=True, kw_only=True):
    name: str
    description: str = ""
    open: bool = True
    """Whether it is within its opening hours."""


def validate_names(*names: str) -> None:
    if any(len(name) > MAX_NAME or not name.isprintable() for name in names):
        raise BadInput(f"A name or id has at most {MAX_NAME} characters, all printable.")


class Staff(Service):
    async def queues(self, agent: str | None = None) -> list[QueueLoad]:
        """The agent's queues, and any other that still has tickets. Only the caller's own are counted."""
        access, declared = self._access(), dict[str, QueueLoad]()
        await self._backend.dispatcher.settled()
        loads = await self._store.read(ticket_views.loads, access.queues)
        with suppress(*() if agent else (NotFound,)):
            release = await self._backend.releases.current(agent)
            for name, queue in queues_of(release).items():
                is_open = hours_of(queue, release.agent).is_open(time())
                load = asdict(loads.pop(name, QueueCounts()))
                declared[name] = QueueLoad(name=name, description=queue.description, open=is_open, **load)
        return [*declared.values(), *(QueueLoad(name=name, **asdict(load)) for name, load in loads.items())]

    async def people(self) -> list[Person]:
        self._access()
        return await self._store.read(people.everyone)

    async def set_presence(self, status: Status | None = None) -> Person:
        """Without a status it is only a heartbeat. Tickets that the caller holds stay theirs."""
        access = self._access()
        if status not in (None, *get_args(Status)):
            raise BadInput(f"The status is one of: {', '.join(get_args(Status))}.")
        await self._store.write(people.check_in, access, status)
        return await self._person(access.name)

    async def set_limit(self, person: str, max_chats: int) -> Person:
        """How many tickets the person may hold at once."""
        self.principal.require(Permission.SUPERVISE)
        validate_names(person)
        if not 0 <= max_chats <= MAX_CHATS:
            raise BadInput(f"The limit must be from 0 to {MAX_CHATS}.")
        await self._store.write(people.set_limit, person, max_chats)
        log.info("limit on open chats set", person=person, limit=max_chats, by=self.principal.actor)
        return await self._person(person)

    def watch(self) -> AsyncIterator[LiveEvent]:
        """`ready`, then `ticket` and `presence` events. They only say what to read again, and can be lost."""
        access = self._access()

        async def changes() -> AsyncIterator[LiveEvent]:
            with self._store.live.subscribe(DESK) as events:
                yield LiveEvent(type="ready")
                while True:
                    event = await events.get()
                    queues = set(event.data.get("queues", ()))
                    mine = access.queues is None or queues.intersection(access.queues)
                    if mine or not queues or event.data["holder"] == access.name:
                        yield event

        return changes()

    async def failing_webhooks(self) -> list[Delivery]:
        """Deliveries whose last attempt failed, the oldest first."""
        self.principal.require(Permission.OPERATE)
        return await self._store.read(outbox.failing, MAX_DELIVERIES)

    async def retry_webhooks(self) -> int:
        """Send again every delivery that was given up. Gives how many there were."""
        self.principal.require(Permission.OPERATE)
        return await self._store.write(outbox.revive)

    async def _person(self, name: str) -> Person:
        return next(person for person in await self._store.read(people.everyone) if person.name == name)

    def _access(self, queue: str = "") -> DeskAccess:
        """Checks the caller's permission. Someone whose credential names no queue works in the default one."""
        principal = self.principal
        principal.require(Permission.DESK)
        validate_names(queue)
        if principal.may(Permission.SUPERVISE):
            return DeskAccess(principal.actor, None, None)
        queues = sorted(principal.queues) or [DEFAULT]
        if queue and queue not in queues:
            raise Forbidden(f"This caller does not work in the queue {queue}.")
        return DeskAccess(principal.actor, queues, sorted(principal.skills))
