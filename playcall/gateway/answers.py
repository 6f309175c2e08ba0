"""What the companion has given: answer records, feedback, and decisions on the calls that it proposed."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from temporalio.service import RPCError

from playcall.gateway.access import Permission
from playcall.gateway.service import Service, check_id
from playcall.gateway.vetting import MAX_EVENT_BYTES, MAX_TURN_BYTES, vet_json
from playcall.logs import log
from playcall.playbooks.companion.calls import decided, vet_arguments
from playcall.playbooks.companion.records import AnswerRecord, Content, Decision, Feedback, Job, ToolUse
from playcall.playbooks.errors import BadInput, Conflict, NotFound, Unavailable
from playcall.playbooks.release import Action, Release
from playcall.store import answer_records, companion_jobs, conversations, journal, situation
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction
from playcall.workflows.companion import RUN, signal

PAGE = 1000
_RECHECK = 1
"""Seconds after which a waiter reads the store unprompted, since live events can be lost."""


class Answers(Service):
    async def record(self, id: str) -> AnswerRecord:
        self.principal.require(Permission.SUGGEST, self.principal.conversation)
        found = await self._store.read(answer_records.get, check_id("answer record's id", id))
        await self.check(found.conversation)
        return found

    async def records(
        self, conversation: str | None = None, *, after: int = 0, limit: int = 100
    ) -> list[AnswerRecord]:
        """Oldest first. Those of all conversations are for supervisors and auditors."""
        if not self.principal.may(Permission.AUDIT, conversation):
            if conversation is None:
                self.principal.require(Permission.SUPERVISE)
            else:
                await self.check(conversation)
        if not 0 < limit <= PAGE:
            raise BadInput(f"The limit must be from 1 to {PAGE}.")
        return await self._store.read(answer_records.page, conversation, after, limit)

    async def give_feedback(self, id: str, feedback: Feedback) -> AnswerRecord:
        await self.record(id)
        vet_json("feedback", feedback, MAX_EVENT_BYTES)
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
        if decision != "reject":
            vet_json(
                "arguments",
                arguments := proposed.arguments if arguments is None else arguments,
                MAX_TURN_BYTES,
            )
            release = await self._release(record.conversation)
            vet_arguments(action_of(release, proposed.tool, proposed.action), arguments)
        with self._events(record.conversation) as next_event:
            use, job = await self._store.write(
                _decide, record, decision, arguments or {}, self.principal.actor
            )
            await self._signal(RUN, job)
            async with self._patience("The call"):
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
        await self._store.read(conversations.get, conversation)

    async def _release(self, conversation: str) -> Release:
        found = await self._store.read(conversations.get, conversation)
        return await self._backend.releases.get(found.release)

    async def _content(self, id: str) -> Any:
        record = await self._store.read(answer_records.get, id)
        if record.content is None:
            raise NotFound(f"The content of conversation {record.conversation} has been erased.")
        return record.content

    async def _signal(self, name: str, job: Job | None) -> None:
        """The store has the job, so a worker finds it even if this fails."""
        tuning = self._backend.tuning
        try:
            if job:
                await signal(self._backend.temporal, tuning.task_queue, tuning.task_timeout, name, job)
        except RPCError as error:
            log.warning("companion not signalled", conversation=job and job.conversation, error=error.message)

    @contextmanager
    def _events(self, conversation: str, record: str = "") -> Iterator[Callable[[], Any]]:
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
    async def _patience(self, what: str) -> AsyncIterator[None]:
        seconds = self._backend.tuning.turn_timeout
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise Unavailable(f"{what} was not ready within {seconds:g} s. Is a worker running?") from None


def action_of(release: Release, tool: str, action: str) -> Action:
    """The action may be left out where the tool has only one."""
    if tool not in release.tools:
        raise NotFound(f"There is no tool {tool}. The tools are: {', '.join(release.tools)}.")
    actions = release.actions.get(tool, {})
    if found := actions.get(action or (next(iter(actions)) if len(actions) == 1 else "")):
        return found
    raise NotFound(f"Name one of the actions of {tool}: {', '.join(actions)}.")


def _decide(
    tx: Transaction, record: AnswerRecord, decision: Decision, arguments: dict[str, Any], actor: str
) -> tuple[ToolUse, Job | None]:
    conversation = record.conversation
    owner = journal.lock(tx, conversation).owner
    if not isinstance(before := answer_records.get(tx, record.id).content, ToolUse):
        raise NotFound(f"The content of conversation {conversation} has been erased.")
    if (use := decided(before, decision, arguments, actor, situation.deeds(tx, conversation))) == before:
        return use, None
    if use.state == "running" and use.write and owner not in companion_jobs.PEOPLE:
        raise Conflict(
            "The bot has this conversation. Take it over first."
            if owner == "bot"
            else "The conversation has ended."
        )
    cursor = answer_records.put(tx, conversation, actor, use)
    if use.state != "running":
        return use, None
    return use, companion_jobs.add(tx, Job(conversation=conversation, kind="call", id=use.id, cursor=cursor))


def _is_over(tx: Transaction, conversation: str) -> bool:
    return conversations.get(tx, conversation).owner == "nobody" and not companion_jobs.of(tx, conversation)
