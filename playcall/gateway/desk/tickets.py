"""What people do with tickets. The gateway checks their rights; the conversation's workflow decides."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from playcall.core.errors import BadInput, Busy, Conflict, Forbidden, TooLarge, Unavailable
from playcall.core.messages import Buttons, File, Part
from playcall.engine.records import commands
from playcall.engine.records.rules import rules_of
from playcall.engine.tickets.lifecycle import conversation_of
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.chat import PAGE
from playcall.gateway.desk.staff import Staff, validate_names
from playcall.gateway.service import check_id, new_id
from playcall.gateway.validation import MAX_EVENT_BYTES, MAX_TEXT, validate_json
from playcall.playbooks.queues.routing import DeskRules
from playcall.store import pending_commands, ticket_views
from playcall.store.desk import people, tickets
from playcall.store.desk.tickets import StoredTicket
from playcall.store.journal import conversations, journal
from playcall.store.journal.conversations import TranscriptMessage
from playcall.store.recovery import orphaned
from playcall.store.store import Transaction
from playcall.store.ticket_views import TicketDetails, TicketStateFilter, TicketSummary

MAX_PAGE = 500
MAX_KEPT = 100


class Desk(Staff):
    """Every change gives the ticket as it then is. Sending a change's `id` again does nothing twice."""

    async def tickets(
        self,
        state: TicketStateFilter = "open",
        *,
        queue: str = "",
        holder: str = "",
        after: str = "",
        limit: int = 50,
    ) -> list[TicketSummary]:
        """Open tickets in the order in which they are taken, or closed ones from the latest.

        For the next page, give the last ticket's id as `after`.
        """
        access = self._access(queue)
        if state not in get_args(TicketStateFilter):
            raise BadInput(f"The state is one of: {', '.join(get_args(TicketStateFilter))}.")
        if not 0 < limit <= MAX_PAGE:
            raise BadInput(f"The limit must be from 1 to {MAX_PAGE}.")
        validate_names(holder, after)
        await self._backend.dispatcher.settled()
        return await self._store.read(ticket_views.page, access, state, queue, holder, after, limit)

    async def ticket(self, ticket: str) -> TicketDetails:
        await self._find(ticket)
        return await self._store.read(ticket_views.details, ticket)

    async def ticket_of(self, conversation: str) -> TicketDetails | None:
        """The conversation's open ticket, or else the last that it had."""
        self._access()
        await self._backend.dispatcher.settled(check_id("conversation id", conversation))
        found = await self._store.read(tickets.latest, conversation)
        return await self.ticket(found.id) if found else None

    async def transcript(self, ticket: str, *, after: int = 0) -> list[TranscriptMessage]:
        """A page of the conversation, from its start to the ticket's end."""
        found = await self._find(ticket)
        lines = await self._store.read(conversations.transcript, found.conversation, after, PAGE)
        return [line for line in lines if found.state != "closed" or line.cursor <= found.last_entry]

    async def may_work_on(self, conversation: str) -> bool:
        """A supervisor may on any. Others, if its latest ticket is or was theirs, or waits in their queue."""
        if self.principal.may(Permission.SUPERVISE, conversation):
            return True
        if not self.principal.may(Permission.DESK):
            return False
        await self._backend.dispatcher.settled(check_id("conversation id", conversation))
        found, access = await self._store.read(tickets.latest, conversation), self._access()
        return bool(
            found and (access.sees(found) if found.state == "waiting" else found.holder == access.name)
        )

    async def take_next(self, queue: str = "") -> TicketDetails | None:
        """Claim the most urgent waiting ticket for which the caller has the skills, if there is one."""
        access, tried = self._access(queue), list[str]()
        await self._backend.dispatcher.settled()
        queues = [queue] if queue else access.queues
        while found := await self._store.write(people.reserve_next, access, queues, tried):
            try:
                async with self._reserved(found, access.name):
                    return await self._send(found, commands.Claim(), None)
            except Conflict:
                tried.append(found.id)
        return None

    async def claim(self, ticket: str, *, id: str | None = None) -> TicketDetails:
        """Claim a waiting ticket. If the caller already holds it, this restarts its inactivity timer."""
        found, access = await self._find(ticket), self._access()
        if found.state == "held" and found.holder != access.name:
            raise Conflict(f"{found.holder} has this ticket.")
        if found.state != "waiting":
            return await self._send(found, commands.Claim(), id)
        if lacking := access.lacks(found.skills):
            raise Forbidden(f"This ticket needs the skills: {', '.join(lacking)}.")
        await self._store.write(people.reserve, access, found)
        async with self._reserved(found, access.name):
            return await self._send(found, commands.Claim(), id)

    async def reply(
        self,
        ticket: str,
        text: str = "",
        *,
        payload: Any = None,
        parts: Sequence[Part] = (),
        id: str | None = None,
    ) -> TicketDetails:
        found = await self._find(ticket)
        if not text.strip() and payload is None and not parts:
            raise BadInput("A reply needs text that is not blank, a payload or a part.")
        validate_json("payload", payload, MAX_EVENT_BYTES)
        return await self._send(
            found, commands.SendReply(text=text, payload=payload, parts=_checked_parts(parts)), id
        )

    async def note(self, ticket: str, text: str, *, id: str | None = None) -> TicketDetails:
        """For colleagues. Neither the customer nor the bot ever sees it."""
        found = await self._find(ticket)
        return await self._send(found, commands.AddNote(text=_not_blank("note", text)), id)

    async def transfer(
        self, ticket: str, *, queue: str = "", person: str = "", note: str = "", id: str | None = None
    ) -> TicketDetails:
        """To wait in another queue, or to be held by a person who is available."""
        found, transfer = await self._find(ticket), commands.Transfer(queue=queue, person=person, text=note)
        if not (queue or person):
            raise BadInput("A transfer names a queue, a person or both.")
        validate_names(queue, person)
        if not person:
            return await self._send(found, transfer, id)
        target = (await self._rules(found)).queues.get(queue) if queue != found.queue else None
        skills = target.skills if target else found.skills
        await self._store.write(people.reserve_for, person, found, queue or found.queue, skills)
        async with self._reserved(found, person):
            return await self._send(found, transfer, id)

    async def release(self, ticket: str, note: str = "", *, id: str | None = None) -> TicketDetails:
        """Put the ticket back in its queue, where it keeps its place."""
        return await self._send(await self._find(ticket), commands.ReturnToQueue(text=note), id)

    async def resolve(
        self, ticket: str, summary: str = "", *, keep: Collection[str] = (), id: str | None = None
    ) -> TicketDetails:
        """End the conversation, unless `keep` names waits: then it sleeps, and the bot is told the summary."""
        found = await self._find(ticket)
        return await self._send(found, commands.Resolve(text=summary, keep=_kept(keep)), id)

    async def hand_back(
        self,
        ticket: str,
        summary: str = "",
        *,
        keep: Collection[str] = (),
        speak: bool | None = None,
        id: str | None = None,
    ) -> TicketDetails:
        """The bot goes on where it stopped, knowing the summary and what was said. Only kept waits stay.

        Unless `speak` says otherwise, it speaks at once if the customer had the last word.
        """
        found = await self._find(ticket)
        return await self._send(found, commands.HandBack(text=summary, keep=_kept(keep), speak=speak), id)

    async def approve(self, ticket: str, *, id: str | None = None) -> TicketDetails:
        """The bot makes exactly the call in the ticket's `approval`, and goes on."""
        return await self._send(await self._find(ticket), commands.Approve(), id)

    async def reject(self, ticket: str, reason: str, *, id: str | None = None) -> TicketDetails:
        """The bot goes on without the call. It is told the reason, and may pass that on."""
        found = await self._find(ticket)
        return await self._send(found, commands.RejectCall(text=_not_blank("reason", reason)), id)

    async def take_over(self, conversation: str, reason: str = "", *, id: str | None = None) -> TicketDetails:
        """Take a conversation from the bot, even in the middle of a turn, or from whoever else has it."""
        self.principal.require(Permission.SUPERVISE)
        await self._backend.dispatcher.settled(check_id("conversation id", conversation))
        take_over = commands.TakeOver(text=reason, supervising=True)
        found = await self._store.read(tickets.latest, conversation)
        if found and found.stranded:
            return await self._send(found, take_over, id)
        reply = await self._command(conversation, take_over, self._unique_id(conversation, take_over, id))
        return await self._store.read(ticket_views.details, reply.result)

    async def _find(self, ticket: str) -> StoredTicket:
        access = self._access()
        validate_names(ticket)
        await self._backend.dispatcher.settled(conversation_of(ticket))
        found = await self._store.read(tickets.get, ticket)
        if not access.sees(found):
            raise Forbidden("This ticket is in a queue that the caller does not work in.")
        return found

    async def _send(
        self, ticket: StoredTicket, command: commands.DeskCommand, id: str | None
    ) -> TicketDetails:
        actor, supervising = self.principal.actor, self.principal.may(Permission.SUPERVISE)
        command = replace(command, ticket=ticket.id, seen_in=ticket.queue, supervising=supervising)
        id = self._unique_id(ticket.id, command, id)
        if isinstance(command, commands.Closing) and ticket.state != "closed" and not ticket.stranded:
            command = replace(command, writes=await self._store.write(_announce, ticket, command, id, actor))
        try:
            await self._command(ticket.conversation, command, id)
        except Busy:  # It was certainly refused, so it must not be carried out later.
            await self._store.write(pending_commands.lift, ticket.conversation, id)
            raise
        except Conflict:
            if (await self._store.read(conversations.get, ticket.conversation)).owner != "nobody":
                raise
            await self._store.write(orphaned.apply_command, command, id, actor, await self._rules(ticket))
        return await self._store.read(ticket_views.details, ticket.id)

    def _unique_id(self, subject: str, command: commands.DeskCommand, id: str | None) -> str:
        """Check the command's text, and scope its id so that it cannot collide with a turn's."""
        if len(command.text) > MAX_TEXT:
            raise TooLarge(f"The text has {len(command.text):,} characters; the limit is {MAX_TEXT:,}.")
        validate_json("text", command.text, MAX_TEXT * 8)
        scoped = "\n".join((self.principal.actor, subject, command.name, check_id("id", id or new_id())))
        return uuid.uuid5(uuid.NAMESPACE_OID, scoped).hex

    async def _rules(self, ticket: StoredTicket) -> DeskRules:
        conversation = await self._store.read(conversations.get, ticket.conversation)
        return rules_of(await self._backend.releases.get(conversation.release)).desk

    @asynccontextmanager
    async def _reserved(self, ticket: StoredTicket, name: str) -> AsyncIterator[None]:
        """Keep a reservation until the workflow answers.

        With no answer the command may still be applied, so the reservation is left to expire.
        """

        async def renew() -> None:
            while True:
                await asyncio.sleep(people.LEASE / 3)
                await self._store.write(people.renew, ticket.id, name)

        renewing, answered = asyncio.create_task(renew()), True
        try:
            yield
        except (Unavailable, asyncio.CancelledError):
            answered = False
            raise
        finally:
            renewing.cancel()
            if answered:
                await self._store.write(people.unreserve, ticket.id, name)


def _announce(
    tx: Transaction, ticket: StoredTicket, closing: commands.Closing, id: str, actor: str
) -> tuple[commands.CompletedWrite, ...]:
    """Store a closing command as pending, and give the writes that people have made on the ticket.

    The companion confirms a write under the same lock, so a write is either among these or refused.
    """
    journal.lock(tx, ticket.conversation)
    writes = ticket_views.completed_writes(tx, ticket)
    pending_commands.place(tx, ticket.conversation, replace(closing, writes=writes).command(id, actor))
    return writes


def _checked_parts(parts: Sequence[Part]) -> tuple[Part, ...]:
    validate_json("parts", msgspec.to_builtins(parts), MAX_EVENT_BYTES)
    for part in parts:
        if isinstance(part, File) and not part.url.lower().startswith(("https://", "http://")):
            raise BadInput("A file's URL must start with https:// or http://.")
        if isinstance(part, Buttons) and not (part.choices and all(map(str.strip, part.choices))):
            raise BadInput("Buttons need at least one choice, and none may be blank.")
    return tuple(parts)


def _not_blank(what: str, text: str) -> str:
    if not text.strip():
        raise BadInput(f"The {what} is blank.")
    return text


def _kept(names: Collection[str]) -> tuple[str, ...]:
    kept = (names,) if isinstance(names, str) else tuple(names)
    if len(kept) > MAX_KEPT:
        raise TooLarge(f"At most {MAX_KEPT} waits can be kept.")
    validate_names(*kept)
    return kept
