"""What the parts of the client share."""

import re
import uuid
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from temporalio.client import Client

from playcall.gateway.access import Principal
from playcall.gateway.dispatch import Dispatcher, Tuning
from playcall.playbooks.errors import BadInput, Conflict, Unavailable
from playcall.playbooks.machine.requests import Command, Reply
from playcall.playbooks.machine.rules import rules_of
from playcall.playbooks.machine.step import Start
from playcall.playbooks.release import Release
from playcall.store.releases import Releases, current
from playcall.store.store import Store
from playcall.workflows.readiness import check_services

if TYPE_CHECKING:
    from playcall.gateway.oversight import Oversight

ID_PATTERN = r"^[A-Za-z0-9_+@-][A-Za-z0-9_.:+@=-]{0,127}$"
_ID = re.compile(ID_PATTERN)


def check_id(what: str, value: str) -> str:
    if not _ID.fullmatch(value):
        raise BadInput(f"The {what} must be 1 to 128 letters, digits or `_.:+@=-`, and not start with `.:=`.")
    return value


def new_id() -> str:
    return uuid.uuid4().hex


def start_of(conversation: str, release: Release, follows: str = "") -> Start:
    return Start(
        conversation=conversation,
        release=release.id,
        agent=release.agent.name,
        rules=rules_of(release),
        nonce=str(uuid.uuid4()),
        follows=follows,
    )


@dataclass(frozen=True)
class Backend:
    """One for each gateway process."""

    temporal: Client
    store: Store
    releases: Releases
    dispatcher: Dispatcher
    tuning: Tuning
    oversight: "Oversight | None" = None

    async def check_ready(self) -> None:
        if self.oversight and self.oversight.stopping:
            raise Unavailable("This gateway is stopping.")
        await check_services(self.temporal, self.store, self.tuning.task_queue, current)


class Service:
    """A group of operations, done as one caller. Each checks its permission first."""

    def __init__(self, backend: Backend, principal: Principal) -> None:
        self._backend, self._store, self.principal = backend, backend.store, principal

    async def _command(
        self, conversation: str, name: str, id: str | None = None, /, **arguments: Any
    ) -> Reply:
        check_id("conversation id", conversation)
        command = Command(
            id=check_id("id", id or new_id()), actor=self.principal.actor, name=name, arguments=arguments
        )
        reply = await self._backend.dispatcher.command(conversation, command)
        if reply.refusal:
            raise Conflict(reply.refusal)
        return reply
