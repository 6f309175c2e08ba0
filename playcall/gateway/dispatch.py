"""Gets each request to the workflow that is active, once, and stores the events that come back."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import msgspec
from msgspec.structs import replace
from temporalio.client import (
    Client,
    WithStartWorkflowOperation,
    WorkflowExecutionStatus,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from playcall.core.concurrency import attempt
from playcall.core.errors import Busy, Conflict, Ended, Forbidden, NotFound, TooLarge, Unavailable
from playcall.core.journal import UnstoredEvents
from playcall.core.lru_cache import LruCache
from playcall.engine.records.requests import Command, Reply, Request, Turn
from playcall.engine.records.state import Start
from playcall.store import pending_commands
from playcall.store.journal import journal
from playcall.store.journal.journal import Known
from playcall.store.recovery import disagreement, orphaned
from playcall.store.store import Store
from playcall.temporal.recovery import give_up
from playcall.workflows.contract import (
    CONVERSATION,
    REDIRECT,
    STALE,
    TASK_QUEUE,
    UPDATE,
    UpdateRequest,
    UpdateResult,
    root_id,
)

T = TypeVar("T")
Prepare = Callable[[Known | None], Awaitable[Start | None]]
"""Validates a new request against what the store knows. Gives the start of a conversation that it does not."""

MAX_WAITING = 16
"""Turns of one conversation that a gateway queues. It sends them one at a time, in order."""
_STARTS_AT_ONCE = 32
"""A burst of new conversations would otherwise swamp Temporal, and time out the turns that are under way."""
_MAX_REMEMBERED = 100_000
_MAX_OUTAGE = 20
_STILL_THERE = (RPCStatusCode.FAILED_PRECONDITION, RPCStatusCode.RESOURCE_EXHAUSTED, RPCStatusCode.ABORTED)
"""Temporal answers so while it is busy, or moves a dead worker's task. That is no outage."""
_REFUSALS = {error.__name__: error for error in (Busy, Conflict, Ended, Forbidden, TooLarge)}


@dataclass(frozen=True, kw_only=True)
class Tuning:
    task_queue: str = TASK_QUEUE
    task_timeout: float = 3
    """Seconds until a dead worker's turns move to another."""
    turn_timeout: float = 300
    """Seconds that a caller waits for a reply. The turn itself goes on."""


class _Mismatch(Exception):
    """The workflow does not accept the count of stored events that it was given."""


@dataclass
class _Queue:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiting: int = 0


class _Storing(NamedTuple):
    task: asyncio.Task[None]
    total: int


class Dispatcher:
    def __init__(self, temporal: Client, store: Store, tuning: Tuning) -> None:
        self._temporal, self._store, self._tuning = temporal, store, tuning
        self._queues: dict[str, _Queue] = {}
        self._active: LruCache[str, str] = LruCache(_MAX_REMEMBERED)
        self._storing: dict[str, _Storing] = {}
        self._starts = asyncio.Semaphore(_STARTS_AT_ONCE)
        self._asking: set[asyncio.Task[Any]] = set()

    async def turn(self, conversation: str, request: Request, prepare: Prepare) -> Reply:
        queue = self._queues.setdefault(conversation, _Queue())
        if queue.waiting >= MAX_WAITING:
            raise Busy(f"{MAX_WAITING} messages are already waiting in this conversation. Try again shortly.")
        queue.waiting += 1

        async def in_order() -> Reply:
            try:
                async with queue.lock:
                    return await self._ask(conversation, request, prepare)
            finally:
                queue.waiting -= 1
                if not queue.waiting:
                    del self._queues[conversation]

        return await self._to_the_end(in_order())

    async def command(self, conversation: str, command: Command, start: Start | None = None) -> Reply:
        """Commands do not queue behind turns, and the store shows their effect when they return."""

        async def prepare(known: Known | None) -> Start | None:
            if known is None and start:
                return start
            if known is None and not await self._is_running(conversation):
                raise NotFound(f"There is no conversation {conversation}.")
            if command.preempts:
                await self._store.write(pending_commands.place, conversation, command)
            return None

        reply = await self._to_the_end(self._ask(conversation, command, prepare))
        await self.settled(conversation)
        return reply

    async def settled(self, conversation: str | None = None) -> None:
        """Wait until the events that this gateway has received are in the store."""
        if conversation is None:
            tasks = [storing.task for storing in self._storing.values()]
        else:
            tasks = [storing.task] if (storing := self._storing.get(conversation)) else []
        if tasks:
            await asyncio.wait(tasks)

    async def aclose(self) -> None:
        for task in self._asking:
            task.cancel()
        await asyncio.gather(*self._asking, return_exceptions=True)
        await self.settled()

    async def _to_the_end(self, asking: Coroutine[Any, Any, T]) -> T:
        """A caller that hangs up does not stop its request, whose events still have to be stored."""

        async def bounded() -> T:
            try:
                async with asyncio.timeout(self._tuning.turn_timeout):
                    return await asking
            except TimeoutError:
                raise Unavailable(
                    f"No reply within {self._tuning.turn_timeout:g} s. Is a worker running? "
                    "Send the same id again to get the reply."
                ) from None

        task = asyncio.create_task(bounded())
        self._asking.add(task)
        task.add_done_callback(self._asking.discard)
        return await asyncio.shield(task)

    async def _ask(self, conversation: str, request: Request, prepare: Prepare) -> Reply:
        root, start, pause, outage, prepared = root_id(conversation), None, 0.0, 0.0, False
        mismatched = None
        while True:
            known, stored_soon = await self._look_up(conversation, request, first=not prepared)
            if known and known.reply:
                return known.reply
            if known and known.owner == "nobody":
                raise Ended(f"Conversation {conversation} has ended. Start one with another id.")
            if not prepared:
                start, prepared = await prepare(known), True
            target = self._active.get(conversation) or root
            update = UpdateRequest(
                request=request,
                stored=known.events if known else 0,
                stored_soon=stored_soon,
                last_event=known.last_event if known else "",
                version=self._store.engine_version,
            )
            try:
                result = await self._update(target, update, start if target == root and not known else None)
            except WorkflowAlreadyStartedError:  # A concurrent retry of this turn may have ended it.
                if await self._store.read(journal.look_up, conversation, request.id) is None:
                    raise Ended("A conversation with this id has ended. Start one with another id.") from None
                continue
            except _Mismatch:
                # A workflow only learns what the store has committed, so a second look must settle it.
                if mismatched == update.stored:
                    await self._not_stored(
                        conversation, journal.Disagreement("The workflow has other events.")
                    )
                mismatched = update.stored
                continue
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    outage += 0 if error.status in _STILL_THERE else 0.5
                    if outage > _MAX_OUTAGE:
                        raise Unavailable(
                            "Temporal does not answer. Send the same id again later."
                        ) from error
                    await asyncio.sleep(0.5)
                    continue
                if target == root and known:
                    await self._check_alive(conversation)
                result = UpdateResult(redirect=root)
            if not result.redirect:
                self._store_later(conversation, result.journal)
                event = next(
                    event for event in reversed(result.journal.events) if event.answers == request.id
                )
                return msgspec.convert(event.body, Reply)
            self._active.put(conversation, result.redirect)
            # A hand-over takes a moment, during which each side points at the other.
            if result.redirect in (root, target):
                await asyncio.sleep(pause)
                pause = min(pause * 2 + 0.002, 0.25)

    async def _look_up(self, conversation: str, request: Request, *, first: bool) -> tuple[Known | None, int]:
        """Also gives the count that the store will soon have, as a turn's first attempt does not wait for it."""
        storing = self._storing.get(conversation) if first and isinstance(request, Turn) else None
        if storing and (known := await self._store.read(journal.look_up, conversation, request.id)):
            return known, storing.total
        await self.settled(conversation)
        return await self._store.read(journal.look_up, conversation, request.id), 0

    async def _update(self, target: str, update: UpdateRequest, start: Start | None) -> UpdateResult:
        # Temporal caches an Update's result by its id, so each attempt needs a fresh one.
        options: Any = {"id": uuid.uuid4().hex, "result_type": UpdateResult}
        try:
            if start is None:
                result = await self._temporal.get_workflow_handle(target).execute_update(
                    UPDATE, update, **options
                )
            else:
                async with self._starts:
                    result = await self._temporal.execute_update_with_start_workflow(
                        UPDATE, update, start_workflow_operation=self._starting(target, start), **options
                    )
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            return UpdateResult(redirect=target)
        except WorkflowUpdateFailedError as error:
            return _refusal(error, target)
        return cast(UpdateResult, result)

    def _starting(self, root: str, start: Start) -> WithStartWorkflowOperation[Any, Any]:
        return WithStartWorkflowOperation(
            CONVERSATION,
            replace(start, version=self._store.engine_version),
            id=root,
            task_queue=self._tuning.task_queue,
            task_timeout=timedelta(seconds=self._tuning.task_timeout),
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
        )

    async def _is_running(self, conversation: str) -> bool:
        try:
            status = (await self._temporal.get_workflow_handle(root_id(conversation)).describe()).status
        except RPCError as error:
            return error.status != RPCStatusCode.NOT_FOUND
        return status in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)

    async def _check_alive(self, conversation: str) -> None:
        """A root stores its end before it closes. If it is gone without one, it was terminated or lost."""
        if not await self._is_running(conversation):
            await self._store.write(orphaned.abandon, conversation)

    async def _not_stored(self, conversation: str, error: Exception) -> None:
        if disagreement.count_failure(conversation, error) == "disagreement":
            await give_up(self._temporal, self._store, conversation, disagreement.DISAGREE)

    def _store_later(self, conversation: str, unstored: UnstoredEvents) -> None:
        """Off the reply's path. Should this fail, the workflow still has the events and stores them itself."""
        earlier = self._storing.get(conversation)

        async def store() -> None:
            try:
                if earlier:
                    await earlier.task
                await self._store.write(journal.append, conversation, unstored)
            except Exception as error:
                await attempt(partial(self._not_stored, conversation, error))
            finally:
                if self._storing.get(conversation) is storing:
                    del self._storing[conversation]

        storing = self._storing[conversation] = _Storing(asyncio.create_task(store()), unstored.total)


def _refusal(error: WorkflowUpdateFailedError, target: str) -> UpdateResult:
    cause = error.cause
    kind = cause.type if isinstance(cause, ApplicationError) else None
    if isinstance(cause, ApplicationError) and kind == REDIRECT:
        return UpdateResult(redirect=cause.details[0])
    if isinstance(cause, ApplicationError) and kind in _REFUSALS:
        raise _REFUSALS[kind](cause.message) from None
    if kind == STALE:
        raise _Mismatch from None
    if kind == "AcceptedUpdateCompletedWorkflow":
        return UpdateResult(redirect=target)
    raise error
