"""Drives the state machine with Temporal, for whichever workflow holds the floor.

One workflow of a conversation holds the floor, and with it the baton. The others only point at it.
`docs/architecture.md` gives the rules that this module follows, and what goes wrong without each.
"""

import asyncio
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
    Wake,
)
from playcall.engine.records.flow_effects import Advance, React
from playcall.engine.records.state import ConversationState
from playcall.workflows import calls
from playcall.workflows.alarm import Alarm, now
from playcall.workflows.contract import (
    ASK,
    REDIRECT,
    STALE,
    UpdateRequest,
    UpdateResult,
    WorkflowInput,
    WorkflowResult,
    root_id,
)

FLUSH_AFTER = 30
"""Seconds until the workflow stores facts itself, in case the gateway that had them died."""
MAX_UNSTORED_EVENTS = 32
MAX_HISTORY_EVENTS = 2_000
MAX_HISTORY_BYTES = 4_000_000


class EngineWorkflow:
    def __init__(self, handover: WorkflowInput) -> None:
        self._position = Position(handover.frame, handover.state)
        self._elsewhere = ""
        """The workflow that has the floor, when this one does not."""
        self._waiting: dict[str, list[asyncio.Future[UpdateResult]]] = {}
        self._alarm = Alarm()
        self._turns = 0
        self._uncommitted = False
        """A local activity has run, and would run again if this workflow task were lost."""
        self._unreleased = False
        """A reply is ready, but leaves only when this workflow task ends."""

    @property
    def _state(self) -> ConversationState:
        return self._position.state

    @workflow.update(name=ASK)
    async def ask(self, ask: UpdateRequest) -> UpdateResult:
        self._acknowledge(ask.stored)
        if self._is_answered(ask):
            return UpdateResult(journal=self._state.journal)
        if not is_open(self._state, ask.request.id):
            self._step(Arrived(request=ask.request))
        receipt: asyncio.Future[UpdateResult] = asyncio.Future()
        self._waiting.setdefault(ask.request.id, []).append(receipt)
        answer = await receipt
        return replace(answer, journal=answer.journal.acknowledge(ask.held))

    @ask.validator
    def _admit(self, ask: UpdateRequest) -> None:
        """A refusal here writes no history, so a waiting parent's never grows."""
        if self._elsewhere:
            raise ApplicationError("Another workflow has the floor.", self._elsewhere, type=REDIRECT)
        journal, known = self._state.journal, is_open(self._state, ask.request.id) or self._is_answered(ask)
        if ask.stored > journal.total or (not known and ask.stored < journal.last_answer):
            raise ApplicationError("Look in the store again.", type=STALE)
        if known:
            return
        try:
            admit(self._position, ask.request)
        except PlaycallError as error:
            raise ApplicationError(str(error), type=type(error).__name__) from None

    async def hold(self, handover: WorkflowInput) -> WorkflowResult:
        effects: list[Effect] = [handover.invoke] if handover.invoke else self._step(handover.begin or Wake())
        incoming: Input
        while True:
            *notices, wait = self._to_the_end(effects)
            answered = [notice.reply.id for notice in notices if isinstance(notice, Deliver)]
            self._turns += len(answered)
            # Temporal's client waits a second after meeting a run that is closing. So a run's last reply
            # leaves only with its end, as a redirect, and the next turn finds the new run.
            if not (isinstance(wait, Idle) and self._is_old()):
                for request in answered:
                    self._deliver(request)
            if Flush() in notices or len(self._state.journal.events) > MAX_UNSTORED_EVENTS:
                await self._commit()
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
                case CallModel() | Advance() | React() | CallTool():
                    incoming = await self._work(wait)
                case Deliver() | Flush():
                    raise AssertionError("a step ends with an effect that has a result")
                case _:
                    assert_never(wait)
            effects = self._step(incoming)

    def _step(self, incoming: Input) -> list[Effect]:
        try:
            self._position, effects = step(self._position, incoming, now())
        except Exception:  # Failing the workflow task would leave the customer waiting for ever.
            workflow.logger.exception("The state machine failed")
            reason = "The engine broke. The worker's log has the cause."
            self._position, effects = step(self._position, Failed(reason=reason), now())
        return effects

    def _to_the_end(self, effects: list[Effect]) -> list[Effect]:
        """Answer what waits in an ended conversation, before a gateway can see the end and give up on it."""
        while self._state.inbox and isinstance(root := self._position.frame, Root) and root.owner == "nobody":
            effects = [*effects[:-1], *self._step(Wake())]
        return effects

    def _is_answered(self, ask: UpdateRequest) -> bool:
        return any(event.answers == ask.request.id for event in self._state.journal.events)

    def _deliver(self, request: str) -> None:
        self._unreleased = True  # Even with no Update here yet: after a hand-over it is on its way.
        for receipt in self._waiting.pop(request, ()):
            receipt.set_result(UpdateResult(journal=self._state.journal))

    def _redirect(self) -> None:
        """The requests travel on in the baton. Their gateways ask the next holder for the replies."""
        for receipts in self._waiting.values():
            for receipt in receipts:
                receipt.set_result(UpdateResult(redirect=self._elsewhere))
        self._waiting.clear()

    def _change(self, **fields: object) -> None:
        self._position = self._position._replace(state=replace(self._state, **fields))

    def _acknowledge(self, count: int) -> None:
        self._change(journal=self._state.journal.acknowledge(count))

    def _events(self) -> activities.FlushRequest:
        return activities.FlushRequest(
            conversation=self._state.session.conversation, journal=self._state.journal
        )

    async def _commit(self) -> None:
        """A regular activity ends the workflow task, which commits it and releases its replies."""
        self._uncommitted = self._unreleased = False
        self._acknowledge(await calls.store(activities.FLUSH, self._events()))

    async def _work(self, effect: CallModel | Advance | React | CallTool) -> Input:
        local = not isinstance(effect, CallTool) or activities.is_quick(effect)
        if local and self._unreleased:
            await self._commit()
        if command := preempting(self._state):
            return Preempted(command=command)
        self._uncommitted, self._unreleased = local, False
        if isinstance(effect, CallModel):
            return await self._think(effect)
        if not isinstance(effect, CallTool):
            return await calls.follow_rules(effect)
        if not effect.use.write:
            return await calls.read(effect)
        journal = self._state.journal
        result = await calls.write(effect, journal)
        self._acknowledge(journal.total)
        return result

    async def _think(self, think: CallModel) -> Input:
        """The activity may have taken further steps, which it chose without knowing what had arrived."""
        bare = replace(self._state, inbox=(), journal=UnstoredEvents())
        *taken, last = await calls.think(activities.StepBatch(think=think, state=bare, at=now()))
        inbox = self._state.inbox
        self._change(inbox=())
        for each in taken:
            self._position, _ = step(self._position, each.result, each.at)
        self._change(inbox=inbox)
        return last.result

    async def _idle(self, idle: Idle) -> Wake:
        while not self._state.inbox and (idle.until is None or now() < idle.until):
            events = self._state.journal.events
            if events and now() >= events[0].at + FLUSH_AFTER:
                # A gateway has nearly always stored them, and asking costs half as much as a flush.
                if await calls.confirm(old := self._events()):
                    self._acknowledge(old.journal.total)
                else:
                    await self._commit()
                continue
            if deadlines := [
                due for due in (idle.until, events[0].at + FLUSH_AFTER if events else None) if due
            ]:
                self._alarm.ring_by(min(deadlines))
            else:
                self._alarm.cancel()
            await workflow.wait_condition(lambda: bool(self._state.inbox) or self._alarm.rang)
            self._uncommitted = self._unreleased = False
        return Wake()

    async def _invoke(self, invoke: Invoke) -> Returned:
        self._alarm.cancel()
        self._uncommitted = self._unreleased = False
        self._elsewhere = f"{root_id(self._state.session.conversation)}/{invoke.frame.id}"
        try:
            child = await workflow.start_child_workflow(
                invoke.frame.entry.kind,
                WorkflowInput(frame=invoke.frame, state=self._state, begin=invoke.begin),
                id=self._elsewhere,
                result_type=WorkflowResult,
                task_timeout=workflow.info().task_timeout,
            )
            self._redirect()
            handback: WorkflowResult = await child
        except (ChildWorkflowError, WorkflowAlreadyStartedError):
            self._redirect()
            handback = await self._recover()
        self._position, self._elsewhere = self._position._replace(state=handback.state), ""
        return Returned(outcome=handback.outcome)

    async def _recover(self) -> WorkflowResult:
        """The baton is lost. Ours is stale, so only the store can say where the journal goes on."""
        stored = await calls.store(
            activities.RECOVER,
            activities.LostChild(flush=self._events(), workflow=self._elsewhere, at=now()),
        )
        outcome, state = after_loss(self._state, stored, self._elsewhere)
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
            await self._commit()
        self._elsewhere = successor
        self._redirect()
        await workflow.wait_condition(workflow.all_handlers_finished)

    async def _continue_as_new(self, invoke: Invoke | None) -> NoReturn:
        await self._leave(workflow.info().workflow_id)
        workflow.continue_as_new(WorkflowInput(frame=self._position.frame, state=self._state, invoke=invoke))
