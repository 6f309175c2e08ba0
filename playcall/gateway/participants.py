"""Conversations as a contact centre's own software sees them: named parties, each of whom says things."""

import time
from contextlib import suppress
from typing import get_args

from msgspec.structs import replace

from playcall.audit.reads import note_transcript_read
from playcall.core.errors import NotFound
from playcall.core.journal import EventKind
from playcall.engine.companion.records import record_id
from playcall.engine.records import commands
from playcall.engine.records.requests import CUSTOMERS_OWN, Reply
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.chat import Chat, TurnOptions
from playcall.gateway.companion.companion import Companion
from playcall.gateway.desk.tickets import Desk
from playcall.gateway.service import Service, check_id, new_id
from playcall.gateway.sessions import Sessions, sort_parameters
from playcall.store.access import participants
from playcall.store.access.participants import Participant, Party
from playcall.store.companion import situation
from playcall.store.desk import tickets
from playcall.store.journal import conversations, journal
from playcall.store.journal.conversations import Conversation, TranscriptMessage
from playcall.store.store import Transaction

_RECENT = 100


class Participants(Service):
    async def start(self, agent: str, conversation: str, profile: str) -> bool:
        """Start a conversation with no bot. False if the id is taken. `agent` is as for a session."""
        self.principal.require(Permission.VOUCH, check_id("conversation id", conversation))
        with suppress(NotFound):
            await self._readable(conversation)
            return False
        name = await Sessions(self._backend, self.principal).agent(agent)
        await self._companion.start(conversation, profile=profile, agent=name)
        return True

    async def conversation(self, conversation: str) -> tuple[Conversation, str]:
        """Also gives its companion profile."""
        found = await self._readable(conversation)
        release = await self._backend.releases.get(found.release)
        return found, await self._store.read(situation.profile, conversation, release)

    async def complete(self, conversation: str) -> None:
        """End a conversation, as its client application or an operator. One that has ended stays as it is."""
        if not self.principal.may(Permission.OPERATE, conversation):
            self.principal.require(Permission.VOUCH, conversation)
        if (await self._readable(conversation)).owner != "nobody":
            await self._command(conversation, commands.Close(reason="Completed by the client."), "complete")

    async def add(self, conversation: str, role: Party) -> Participant:
        if not self.principal.may(Permission.VOUCH, conversation):
            await self._companion.check(conversation)
        await self._readable(conversation)
        participant = Participant(conversation=conversation, id=new_id()[:16], role=role, at=time.time())
        await self._store.write(participants.add, participant)
        return participant

    async def of(self, conversation: str) -> list[Participant]:
        await self._readable(conversation)
        return await self._store.read(participants.of, conversation)

    async def get(self, conversation: str, id: str) -> Participant:
        if found := next((one for one in await self.of(conversation) if one.id == id), None):
            return found
        raise NotFound(f"Conversation {conversation} has no participant {id}.")

    async def transcript(self, conversation: str) -> list[tuple[TranscriptMessage, str]]:
        """Every message, with the id of its participant where that is known."""
        parties, principal = await self.of(conversation), self.principal
        reads = principal.may(Permission.READ, conversation)
        masked = reads and not principal.may(Permission.CHAT, conversation)
        if masked:
            await self._store.write(note_transcript_read, conversation, principal.actor)
        messages = await self._store.read(conversations.transcript, conversation, masked=masked)
        if not reads:  # As on the desk, a human agent sees it only up to the end of their ticket.
            ticket = await self._store.read(tickets.latest, conversation)
            if ticket and ticket.state == "closed":
                messages = [message for message in messages if message.cursor <= ticket.last_entry]
        messages = [replace(message, turn=message.turn.removeprefix(CUSTOMERS_OWN)) for message in messages]
        ids = {role: [one.id for one in parties if one.role == role] for role in get_args(Party)}

        def author(message: TranscriptMessage) -> str:
            among, named = ids.get(message.by, ids["bot"]), message.turn.partition(".")[0]
            return named if named in among else among[0] if len(among) == 1 else ""

        return [(message, author(message)) for message in messages]

    async def send(
        self,
        customer: Participant,
        text: str,
        parameters: dict[str, object],
        options: TurnOptions,
        request: str,
    ) -> Reply:
        """A customer's turn. Sending a `request` id again gives the same reply."""
        conversation = customer.conversation
        self.principal.require(Permission.CHAT, conversation)
        release = await self._backend.releases.get((await self._readable(conversation)).release)
        options = options | sort_parameters(release, parameters)
        options["id"] = _message_id(customer, request)
        return await Chat(self._backend, self.principal).send(conversation, text, **options)

    async def reply(self, person: Participant, text: str, request: str) -> str:
        """A person's message, and its id. Where a ticket waits, answering claims it."""
        conversation, id = person.conversation, _message_id(person, request)
        await self._companion.check(conversation)
        if (ticket := await self._store.read(tickets.latest, conversation)) is None:
            return await self._companion.reply(conversation, text, id=id)
        desk = Desk(self._backend, self.principal)
        if ticket.state == "waiting" and text.strip():
            await desk.claim(ticket.id)
        await desk.reply(ticket.id, text, id=id)
        return await self._store.read(_reply_with, conversation, text) or id

    @property
    def _companion(self) -> Companion:
        return Companion(self._backend, self.principal)

    async def _readable(self, conversation: str) -> Conversation:
        """The conversation, if the caller may read it or works on it."""
        if not self.principal.may(Permission.READ, check_id("conversation id", conversation)):
            await self._companion.check(conversation)
        await self._backend.dispatcher.settled(conversation)
        return await self._store.read(conversations.get, conversation)


def _message_id(sender: Participant, request: str) -> str:
    """It begins with the sender's id, so the transcript tells who sent each message."""
    return f"{sender.id}.{record_id(sender.id, request) if request else new_id()}"


def _reply_with(tx: Transaction, conversation: str, text: str) -> str | None:
    recent = journal.entries(tx, conversation, kinds=[EventKind.REPLY], limit=_RECENT, newest_first=True)
    replies = (entry.read(Reply) for entry in recent)
    return next((reply.id for reply in replies if any(said.text == text for said in reply.messages)), None)
