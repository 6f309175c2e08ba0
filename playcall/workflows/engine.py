"""Drives the state machine with Temporal. The conversation, playbook and flow workflows all inherit from this.

One workflow of a conversation is active at a time, and has the conversation's state. The others only point at it.
docs/design/architecture.md gives the rules that this module follows, and what goes wrong without each.
"""

import asyncio
from itertools import pairwise
from typing import NoReturn, assert_never

from msgspec.structs import replace
from temporalio import workflow
from temporalio.exceptions import ApplicationError, ChildWorkflowError, WorkflowAlreadyStartedError

from playcall.core.errors import PlaycallError
from playcall.core.journal import UnstoredEvents
from playcall.engine.machine.desk import Root
from playcall.engine.machine.frame import preempting
from playcall.engine.machine.step import Position, admit, after_loss, is_open, step
from playcall.engine.records import activities
from playcall.engine.records.effects import (
    Arrived,
    CallModel,
    CallTool,
    Deliver,
    Effect,
    Failed,
    Flush,
    Idle,
    Input,
    Invoke,
    Preempted,
    Return,
    Returned,
    Upgrade,
    Wake,
)
from playcall.engine.records.flow_effects import RunFlow, RunHandlers
from playcall.engine.records.state import ConversationState
from playcall.workflows import calls
from playcall.workflows.alarm import Alarm, now
from playcall.workflows.contract import (
    REDIRECT,
    STALE,
    UPDATE,
    UpdateRequest,
    UpdateResult,
    WorkflowInput,
    WorkflowResult,
    root_id,
)
from playcall.workflows.failures import Failures

FLUSH_AFTER = 30
"""Seconds until the workflow stores events itself, in case the gateway that had them died."""
MAX_UNSTORED_EVENTS = 32
MAX_HISTORY_EVENTS = 2_000
MAX_HISTORY_BYTES = 4_000_000
_ENGINE_BROKE = Failed(reason="The engine broke. The worker's log has the cause.")


class EngineWorkflow:
    def __init__(self, given: WorkflowInput) -> None:
        self._position = Position(given.frame, given.state)
        self._active = ""
        """The id of the active workflow, when this one is not."""
        self._waiting: dict[str, list[asyncio.Future[UpdateResult]]] = {}
        self._alarm = Alarm()
        self._failures = Failures(given.state.session.conversation, lambda: bool(preempting(self._state)))
        self._offered = 0
        """The newest engine version that a gateway has brought. It is taken up between turns."""
        self._turns = 0
        self._uncommitted = False
        """A local activity has run, and would run again if this workflow task were lost."""
        self._reply_unsent = False
        """A reply is ready, but leaves only when this workflow task ends."""

    @property
    def _state(self) -> ConversationState:
        return self._position.state

    # Only a workflow that fails leaves an Update unanswered, and the gateway then looks in the store.
    @workflow.update(name=UPDATE, unfinished_policy=workflow.HandlerUnfinishedPolicy.ABANDON)
    async def update(self, update: UpdateRequest) -> UpdateResult:
        if self._state.journal.contradicts(update.stored, update.last_event):
            # The validator passed this Update when it was new. So this is a replay, by code that has changed.
            raise RuntimeError(f"Replay gives another journal event {update.stored}. See engine/versions.py.")
        self._acknowledge(update.stored)
        self._offered = max(self._offered, update.version)
        if self._is_answered(update):
            return UpdateResult(journal=self._state.journal)
        if not is_open(self._state, update.request.id):
            self._position, _ = step(self._position, Arrived(request=update.request), now())
        future: asyncio.Future[UpdateResult] = asyncio.Future()
        self._waiting.setdefault(update.request.id, []).append(future)
        answer = await future
        return replace(answer, journal=answer.journal.acknowledge(update.stored_soon))

    @update.validator
    def _admit(self, update: UpdateRequest) -> None:
        """A refusal here writes no history, so a waiting parent's never grows."""
        if self._active:
            raise ApplicationError("Another workflow is the active one.", self._active, type=REDIRECT)
        journal, known = (
            self._state.journal,
            is_open(self._state, update.request.id) or self._is_answered(update),
        )
        missed_a_reply = not known and update.stored < journal.last_answer
        if (
            missed_a_reply
            or update.stored > journal.total
            or journal.contradicts(update.stored, update.last_event)
        ):
            raise ApplicationError("Look in the store again.", type=STALE)
        if known:
            return
        try:
            admit(self._position, update.request)
        except PlaycallError as error:
            raise ApplicationError(str(error), type=type(error).__name__) from None

    async def drive(self, given: WorkflowInput) -> WorkflowResult:
        effects: list[Effect] = [given.invoke] if given.invoke else await self._step(given.begin or Wake())
        incoming: Input
        while True:
            *notices, wait = await self._drain_inbox(effects)
            answered = [notice.reply.id for notice in notices if isinstance(notice, Deliver)]
            self._turns += len(answered)
            # Temporal's client waits a second after meeting a run that is closing. So a run's last reply
            # leaves only with its end, as a redirect, and the next turn finds the new run.
            if not (isinstance(wait, Idle) and self._is_old()):
                for request in answered:
                    self._deliver(request)
            if Flush() in notices or len(self._state.journal.events) > MAX_UNSTORED_EVENTS:
                await self._flush()
            match wait:
                case Return():
                    parent = workflow.info().parent
                    await self._leave(parent.workflow_id if parent else "")
                    return WorkflowResult(outcome=wait.outcome, state=self._state)
                case Idle():
                    if self._is_old():
                        await self._continue_as_new(None)
                    incoming = await self._idle(wait)
                case Invoke():
                    if self._is_old():
                        await self._continue_as_new(wait)
                    incoming = await self._invoke(wait)
                case CallModel() | RunFlow() | RunHandlers() | CallTool():
                    incoming = await self._work(wait)
                case Deliver() | Flush():
                    raise AssertionError("a step ends with an effect that has a result")
                case _:
                    assert_never(wait)
            effects = await self._step(incoming)

    async def _step(self, incoming: Input) -> list[Effect]:
        taken = await self._failures.step(
            lambda: step(self._position, incoming, now()), self._state.session.version
        )
        self._position, effects = taken or step(self._position, _ENGINE_BROKE, now())
        return effects

    async def _drain_inbox(self, effects: list[Effect]) -> list[Effect]:
        """Answer what waits in an ended conversation, before a gateway can see the end and give up on it."""
        while self._state.inbox and isinstance(root := self._position.frame, Root) and root.owner == "nobody":
            effects = [*effects[:-1], *await self._step(Wake())]
        return effects

    def _is_answered(self, update: UpdateRequest) -> bool:
        return any(event.answers == update.request.id for event in self._state.journal.events)

    def _deliver(self, request: str) -> None:
        self._reply_unsent = True  # Even with no Update here yet: after a hand-over it is on its way.
        for future in self._waiting.pop(request, ()):
            future.set_result(UpdateResult(journal=self._state.journal))

    def _redirect(self) -> None:
        """The requests travel on in the state. Their gateways ask the next active workflow for the replies."""
        for futures in self._waiting.values():
            for future in futures:
                future.set_result(UpdateResult(redirect=self._active))
        self._waiting.clear()

    def _change(self, **fields: object) -> None:
        self._position = self._position._replace(state=replace(self._state, **fields))

    def _acknowledge(self, count: int) -> None:
        self._change(journal=self._state.journal.acknowledge(count))

    def _flush_request(self) -> activities.FlushRequest:
        return activities.FlushRequest(
            conversation=self._state.session.conversation, journal=self._state.journal
        )

    async def _flush(self) -> None:
        """A regular activity ends the workflow task, which commits it and releases its replies."""
        self._uncommitted = self._reply_unsent = False
        request = self._flush_request()
        if (count := await calls.store(activities.FLUSH, request)) != request.journal.total:
            raise RuntimeError(
                f"Replay gives {request.journal.total} journal events, where there were {count}."
            )
        self._acknowledge(count)

    async def _work(self, effect: CallModel | RunFlow | RunHandlers | CallTool) -> Input:
        local = not isinstance(effect, CallTool) or activities.is_quick(effect)
        if local and self._reply_unsent:
            await self._flush()
        if command := preempting(self._state):
            return Preempted(command=command)
        self._uncommitted, self._reply_unsent = local, False
        if not isinstance(effect, CallTool):
            return await self._decide(effect)
        if not effect.use.write:
            return await calls.read(effect)
        journal = self._state.journal
        result = await calls.write(effect, journal)
        self._acknowledge(journal.total)
        return result

    async def _decide(self, effect: CallModel | RunFlow | RunHandlers) -> Input:
        """Ask the model, or run a flow or handlers. If a bug fails that, wait for a fixed worker."""
        since = now()
        while True:
            if result := await (
                self._batch(effect) if isinstance(effect, CallModel) else calls.follow_rules(effect)
            ):
                return result
            if not await self._failures.activity_failed(since):
                return calls.failed(effect)

    async def _batch(self, effect: CallModel) -> Input | None:
        """The activity may have taken further steps. It knew nothing of the inbox, so they are taken without it."""
        bare = replace(self._state, inbox=(), journal=UnstoredEvents())
        if not (steps := await calls.call_model(activities.StepBatch(effect=effect, state=bare, at=now()))):
            return None
        inbox = self._state.inbox
        self._change(inbox=())
        for taken, following in pairwise(steps):
            self._position, effects = step(self._position, taken.result, taken.at)
            _check_agreement(effects, following)
        self._change(inbox=inbox)
        return steps[-1].result

    async def _idle(self, idle: Idle) -> Wake | Upgrade:
        while not self._state.inbox and (idle.until is None or now() < idle.until):
            events = self._state.journal.events
            if events and now() >= events[0].at + FLUSH_AFTER:
                # A gateway has nearly always stored them, and asking costs half as much as a flush.
                if await calls.is_stored(old := self._flush_request()):
                    self._acknowledge(old.journal.total)
                else:
                    await self._flush()
                continue
            if deadlines := [
                due for due in (idle.until, events[0].at + FLUSH_AFTER if events else None) if due
            ]:
                self._alarm.ring_by(min(deadlines))
            else:
                self._alarm.cancel()
            await workflow.wait_condition(lambda: bool(self._state.inbox) or self._alarm.rang)
            self._uncommitted = self._reply_unsent = False
        return Upgrade(version=self._offered) if self._offered > self._state.session.version else Wake()

    async def _invoke(self, invoke: Invoke) -> Returned:
        self._alarm.cancel()
        self._uncommitted = self._reply_unsent = False
        self._active = f"{root_id(self._state.session.conversation)}/{invoke.frame.id}"
        try:
            child = await workflow.start_child_workflow(
                invoke.frame.entry.kind,
                WorkflowInput(frame=invoke.frame, state=self._state, begin=invoke.begin),
                id=self._active,
                result_type=WorkflowResult,
                task_timeout=workflow.info().task_timeout,
            )
            self._redirect()
            result: WorkflowResult = await child
        except (ChildWorkflowError, WorkflowAlreadyStartedError):
            self._redirect()
            result = await self._recover()
        self._position, self._active = self._position._replace(state=result.state), ""
        return Returned(outcome=result.outcome)

    async def _recover(self) -> WorkflowResult:
        """The child's state is lost. Ours is stale, so only the store can say where the journal goes on."""
        stored = await calls.store(
            activities.RECOVER,
            activities.LostChild(flush=self._flush_request(), workflow=self._active, at=now()),
        )
        outcome, state = after_loss(self._state, stored, self._active)
        return WorkflowResult(outcome=outcome, state=state)

    def _is_old(self) -> bool:
        info = workflow.info()
        return (
            self._turns >= self._state.rules.turns_per_run
            or info.get_current_history_length() > MAX_HISTORY_EVENTS
            or info.get_current_history_size() > MAX_HISTORY_BYTES
        )

    async def _leave(self, successor: str) -> None:
        """Closing can be refused, when an event has just come in, and the workflow task is then run again."""
        if self._uncommitted or (not successor and self._state.journal.events):
            await self._flush()
        self._active = successor
        self._redirect()
        await workflow.wait_condition(workflow.all_handlers_finished)

    async def _continue_as_new(self, invoke: Invoke | None) -> NoReturn:
        await self._leave(workflow.info().workflow_id)
        workflow.continue_as_new(WorkflowInput(frame=self._position.frame, state=self._state, invoke=invoke))


def _check_agreement(effects: list[Effect], following: activities.StepResult) -> None:
    """Fail the workflow task unless the activity went on with the effect that this workflow's machine asks for."""
    asked = effects[-1]  # A `Flush` may come before it. The step that follows the batch asks for that again.
    if not isinstance(asked, CallModel | CallTool) or following.answers not in (
        "",
        activities.describe(asked),
    ):
        raise RuntimeError(f"A step batch went on with `{following.answers}`, and the workflow would not.")
