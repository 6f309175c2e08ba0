"""What the companion has given: answer records, feedback, and decisions on the calls that it proposed."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from temporalio.service import RPCError

from playcall.core.errors import BadInput, Conflict, Erased, Forbidden, NotFound, Unavailable
from playcall.core.logs import log
from playcall.engine.companion.calls import decided, guarded
from playcall.engine.companion.records import AnswerRecord, Content, Decision, Feedback, Job, JobStep, ToolUse
from playcall.engine.companion.situation import Situation
from playcall.engine.records.effects import CallTool
from playcall.gateway.auth.permissions import Permission, Principal
from playcall.gateway.desk.tickets import Desk
from playcall.gateway.service import Service, check_id
from playcall.gateway.validation import MAX_EVENT_BYTES, MAX_TURN_BYTES, validate_json
from playcall.playbooks.release import Action, Release
from playcall.store import companion_jobs, pending_commands, ticket_views
from playcall.store.companion import answer_records, situation
from playcall.store.desk import tickets
from playcall.store.journal import conversations, journal
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction
from playcall.workflows.companion import RUN, signal

PAGE = 1000
ATTEND = "~attend"
"""The id of the command that starts a conversation with no bot. No caller can choose an id like it."""
_NO_PERSON = {
    "bot": "The bot has this conversation. Take it over first.",
    "queue": "Nobody has this conversation. Claim its ticket first.",
    "nobody": "The conversation has ended.",
}
_NextEvent = Callable[[], Awaitable[LiveEvent | None]]
_RECHECK = 1
"""Seconds after which a waiter reads the store unprompted, since live events can be lost."""


class Answers(Service):
    async def record(self, id: str) -> AnswerRecord:
        self.principal.require(Permission.SUGGEST, self.principal.conversation)
        found = await self._store.read(answer_records.get, check_id("answer record's id", id))
        await self.check(found.conversation)
        return found

    async def records(
        self, conversation: str | None = None, *, after: int = 0, limit: int = 100, newest_first: bool = False
    ) -> list[AnswerRecord]:
        """A page of records. Those of all conversations are for supervisors and auditors, and come masked."""
        masked = conversation is None or self.principal.may(Permission.AUDIT, conversation)
        if conversation is not None and not masked:
            await self.check(conversation)
        elif not self.principal.may(Permission.AUDIT, conversation):
            self.principal.require(Permission.SUPERVISE)
        if not 0 < limit <= PAGE:
            raise BadInput(f"The limit must be from 1 to {PAGE}.")
        return await self._store.read(
            answer_records.page, conversation, after, limit, masked=masked, newest_first=newest_first
        )

    async def give_feedback(self, id: str, feedback: Feedback) -> AnswerRecord:
        await self.record(id)
        validate_json("feedback", feedback, MAX_EVENT_BYTES)
        return await self._store.write(answer_records.give_feedback, id, self.principal.actor, feedback)

    async def decide(self, id: str, decision: Decision, arguments: dict[str, Any] | None = None) -> ToolUse:
        """Decide on a proposed call, with other arguments if given, and wait for its result.

        A confirmed call goes on when the caller leaves. Sending the decision again gives the same result.
        """
        record = await self.record(id)
        if not isinstance(proposed := record.content, ToolUse):
            raise BadInput("This answer record is not a proposed tool call.")
        if decision == "revise" and arguments is None:
            raise BadInput("To revise a call, give its new arguments.")
        if decision != "reject" and proposed.state == "proposed":
            await self._apply_pending_closes(record.conversation)
            await self._check_current(record.conversation)
        call = None
        if decision != "reject":
            given = proposed.arguments if arguments is None else arguments
            call = await self._guarded_call(record.conversation, proposed, given)
            if decision == "confirm":
                self._check_approval(call)
        with self._events(record.conversation) as next_event:
            use, job = await self._store.write(_decide, record, decision, call, self.principal)
            await self._signal(RUN, job)
            async with self._timeout("The call"):
                while use.state == "running":
                    await next_event()
                    use = await self._content(id)
        return use

    async def follow(self, conversation: str, *, after: int = 0) -> AsyncIterator[tuple[int, Content]]:
        """Suggestions, answers and calls as they come or change, each with a cursor, until the conversation ends."""
        await self.check(conversation)
        with self._events(conversation) as next_event:
            while True:
                over = await self._store.read(_is_over, conversation)
                while changes := await self._store.read(answer_records.changes, conversation, after, PAGE):
                    await self.check(conversation)
                    for change in changes:
                        yield change
                    after = changes[-1][0]
                if over:
                    return
                await next_event()

    async def check(self, conversation: str) -> None:
        """Raise unless the caller may use the companion in this conversation."""
        self.principal.require(Permission.SUGGEST, check_id("conversation id", conversation))
        await self._backend.dispatcher.settled(conversation)
        if await self._store.read(began_without_bot, conversation):
            return
        await self._store.read(conversations.get, conversation)
        if not await Desk(self._backend, self.principal).may_work_on(conversation):
            raise Forbidden(f"Conversation {conversation} is neither with this caller nor in their queues.")

    async def _check_current(self, conversation: str) -> None:
        """The last person on a ticket may still read records, but new work would show them what was said since."""
        supervising = self.principal.may(Permission.SUPERVISE, conversation)
        if not supervising and await self._store.read(_has_gone_on, conversation):
            raise Forbidden(f"Conversation {conversation} has gone on since this caller had it.")

    async def _apply_pending_closes(self, conversation: str) -> None:
        """A pending command that closes the ticket blocks every write, and its gateway may have died."""
        for command in await self._store.read(pending_commands.closings, conversation):
            with suppress(Conflict):
                await self._backend.dispatcher.command(conversation, command)

    def _check_approval(self, call: CallTool) -> None:
        use, conversation = call.use, call.session.conversation
        if use.approval is not None and not self.principal.may(Permission.SUPERVISE, conversation):
            raise Forbidden(f"This call of {use.action} needs approval, so a supervisor must confirm it.")

    async def _guarded_call(self, conversation: str, use: ToolUse, arguments: dict[str, Any]) -> CallTool:
        validate_json("call", arguments, MAX_TURN_BYTES)
        known = await self._situation(conversation)
        release = await self._backend.releases.get(known.session.release)
        move = guarded(release, action_of(release, use.tool, use.action), arguments, known.session)
        return CallTool(session=known.session, turn=f"~{use.id}", key=use.id, use=move)

    async def _situation(self, conversation: str) -> Situation:
        return await self._store.read(situation.read, conversation, await self._release(conversation))

    async def _release(self, conversation: str) -> Release:
        found = await self._store.read(conversations.get, conversation)
        return await self._backend.releases.get(found.release)

    async def _content(self, id: str) -> Any:
        record = await self._store.read(answer_records.get, id)
        if record.content is None:
            raise Erased(record.conversation)
        return record.content

    async def _signal(self, name: str, job: Job | None) -> None:
        """The store has the job, so a worker finds it even if this fails."""
        try:
            if job:
                await signal(self._backend.temporal, self._backend.tuning.task_queue, name, job)
        except RPCError as error:
            log.warning("companion not signalled", conversation=job and job.conversation, error=error.message)

    @contextmanager
    def _events(self, conversation: str, record: str = "") -> Iterator[_NextEvent]:
        """Gives a function that waits for an event of the record, or None once the store is worth reading."""
        with self._store.live.subscribe(conversation) as events:

            async def next_event() -> LiveEvent | None:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_RECHECK):
                        while (event := await events.get()).type not in ("journal", "companion.done"):
                            if record and event.turn == f"~{record}" and event.type.startswith("companion."):
                                return event
                return None

            yield next_event

    @asynccontextmanager
    async def _timeout(self, what: str) -> AsyncIterator[None]:
        seconds = self._backend.tuning.turn_timeout
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise Unavailable(f"{what} was not ready within {seconds:g} s. Is a worker running?") from None


def action_of(release: Release, tool: str, action: str) -> Action:
    if tool not in release.tools:
        raise NotFound(f"There is no tool {tool}. The tools are: {', '.join(release.tools)}.")
    if found := release.action(tool, action):
        return found
    raise NotFound(f"Name one of the actions of {tool}: {', '.join(release.actions.get(tool, ()))}.")


def _decide(
    tx: Transaction, record: AnswerRecord, decision: Decision, call: CallTool | None, caller: Principal
) -> tuple[ToolUse, Job | None]:
    conversation, actor = record.conversation, caller.actor
    owner = journal.lock(tx, conversation).owner
    if not isinstance(before := answer_records.get(tx, record.id).content, ToolUse):
        raise Erased(conversation)
    use = decided(before, decision, call.use if call else None, actor, situation.calls(tx, conversation))
    if use == before:
        return use, None
    if use.state == "running" and use.write:
        _check_may_write(tx, conversation, owner, use, caller)
    cursor = answer_records.put(tx, conversation, actor, use)
    if use.state != "running":
        return use, None
    answer_records.add_step(tx, conversation, JobStep(record=use.id, confirmed=call))
    return use, companion_jobs.add(tx, Job(conversation=conversation, kind="call", id=use.id, cursor=cursor))


def _check_may_write(tx: Transaction, conversation: str, owner: str, use: ToolUse, caller: Principal) -> None:
    if owner in _NO_PERSON:
        raise Conflict(_NO_PERSON[owner])
    if pending_commands.closings(tx, conversation):
        raise Conflict("The ticket is being closed, and the bot would not learn of this call.")
    ticket = tickets.latest(tx, conversation)
    # The ticket may have changed hands since the caller's rights were checked.
    if ticket and ticket.holder != caller.actor and not caller.may(Permission.SUPERVISE, conversation):
        raise Forbidden("Only the ticket's holder or a supervisor can confirm a write.")
    # Approving the ticket afterwards would make the bot send it a second time.
    asked = ticket_views.details(tx, ticket.id).approval if ticket else None
    if asked and (asked.tool, asked.action) == (use.tool, use.action):
        raise Conflict(f"The bot waits for approval of its own {use.action}. Decide that on the ticket.")


def began_without_bot(tx: Transaction, conversation: str) -> bool:
    """Such a conversation is in none of our queues, so another help desk decides who works on it."""
    known = journal.look_up(tx, conversation, ATTEND)
    return bool(known and known.reply and not known.reply.refusal and not tickets.latest(tx, conversation))


def _has_gone_on(tx: Transaction, conversation: str) -> bool:
    if (ticket := tickets.latest(tx, conversation)) is None or ticket.state != "closed":
        return False
    later = conversations.transcript(tx, conversation, ticket.last_entry)
    spoken = any(message.by in ("customer", "bot") for message in later)
    return spoken or conversations.get(tx, conversation).owner == "bot"


def _is_over(tx: Transaction, conversation: str) -> bool:
    return conversations.get(tx, conversation).owner == "nobody" and not companion_jobs.of(tx, conversation)
