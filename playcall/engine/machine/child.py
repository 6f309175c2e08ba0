"""What playbooks and flows have in common: they are called, call others, and can be suspended."""

from abc import abstractmethod
from typing import TypeVar

from msgspec.structs import replace

from playcall.core.messages import Message
from playcall.engine.machine.context import escalation
from playcall.engine.machine.frame import FrameHandler
from playcall.engine.machine.size_limits import OUTGROWN, outgrown
from playcall.engine.records.commands import MoveToRelease, arguments_of
from playcall.engine.records.effects import Begin, Failed, Input, Returned
from playcall.engine.records.flow_effects import RuleContext
from playcall.engine.records.requests import Command, Event
from playcall.engine.records.state import Child, Outcome, Wait, Write
from playcall.engine.versions import Version
from playcall.playbooks.definitions.base import State
from playcall.playbooks.moves import EntryPoint, UseTool

ChildT = TypeVar("ChildT", bound=Child)


class ChildHandler(FrameHandler[ChildT]):
    @abstractmethod
    def take_result(self, incoming: Input) -> None:
        """Take in the result of an effect of this kind of frame."""

    @abstractmethod
    def child_returned(self, outcome: Outcome) -> None:
        """A child ended OK or CANCELLED, or PENDING because a wait of this frame fell due."""

    @abstractmethod
    def receive_event(self, event: Event) -> None:
        """A wait of this frame fell due, or started this frame."""

    @abstractmethod
    def resume_after_hand_back(self, meanwhile: str) -> None:
        """This was the deepest frame when people took the conversation, and they have handed it back."""

    @abstractmethod
    def send(self, use: UseTool) -> None:
        """Make a tool call that needs no further confirmation or approval."""

    @abstractmethod
    def call_under_way(self) -> UseTool | None:
        """The tool call that has been sent, and has no result yet."""

    @abstractmethod
    def declined(self, why: str) -> None:
        """The customer or a person did not agree to the write."""

    def advance(self) -> None:
        frame, turn = self.frame, self.turn
        request = None if turn.heard else turn.request
        if request and request.playbook not in ("", frame.entry.name) and not self.open_call():
            self.end(
                Outcome(
                    state=State.CANCELLED,
                    jump=EntryPoint(name=request.playbook, shares_outputs=True),
                    final=True,
                )
            )
        elif use := frame.guarded:
            frame.guarded = None
            if use.question is None:
                self.call_tool(use)
            # What was sent before the question was asked is no answer to it.
            elif (
                request and not 0 < request.sent_at < frame.asked_at and use.question.is_agreed(request.text)
            ):
                turn.heard = True
                self.call_tool(replace(use, question=None))
            else:
                self.declined(
                    f"Not done: the customer was asked {use.question.text!r} and gave no plain yes."
                )
        else:
            self.proceed()

    def with_approval_if_in_doubt(self, use: UseTool) -> UseTool:
        """After an unknown outcome, other arguments may still mean the same write, so a person decides."""
        if any((write.use.tool, write.use.action) == (use.tool, use.action) for write in self.state.unknown):
            return replace(use, approval=use.approval or "")
        return use

    def may_nudge(self) -> bool:
        """A yes to "Are you still there?" must not confirm a write."""
        return self.frame.guarded is None

    def call_tool(self, use: UseTool) -> None:
        """Get the customer's confirmation and a person's approval, where a guard asks for them."""
        if use.question:
            self.frame.guarded, self.frame.asked_at = use, self.now
            self.say(Message(text=use.question.text))
            self.end_turn()
        elif use.approval is not None:
            self.frame.guarded = use
            reason = f"{use.tool}.{use.action} needs a person's approval."
            self.end(Outcome(state=State.ESCALATED, reason=reason, approval=use, queue=use.approval))
        else:
            self.send(use)

    def rule_context(self, step: int) -> RuleContext:
        state, request = self.state, self.turn.request
        return RuleContext(
            session=state.session,
            turn=self.turn.id,
            text=request.text if request else "",
            event=request.event if request else None,
            now=state.active_at,
            seed=f"{state.nonce}/{self.turn.id}/{state.stack[-1].id}/{step}",
        )

    def snapshot(self) -> ChildT:
        return self.frame

    def receive(self, incoming: Input) -> None:
        match incoming:
            case Begin(resumed=True, below=()):
                self._handed_back(incoming)
            case Begin(resumed=True):
                self.resume(incoming.below, incoming.meanwhile, approved=incoming.approved)
            case Begin():
                if self.frame.event:
                    self.receive_event(self.frame.event)
            case Failed():
                # The write may have succeeded, though its result was not taken in. It must not be sent again.
                use = self.call_under_way()
                if use and use.write and self.state.session.version >= Version.OUTBOUND_GATE:
                    self.mark_unknown(Write(key=self.frame.key, use=use))
                state = State.ESCALATED if incoming.on_purpose else State.FAILED
                self.end(Outcome(state=state, reason=incoming.reason))
            case Returned():
                self._returned(incoming.outcome)
            case _:
                self.take_result(incoming)

    def run_child(self, entry: EntryPoint, *, event: Event | None = None) -> None:
        if len(self.state.stack) >= (depth := self.state.rules.depth):
            self.frame.running_wait = False
            self.end(escalation(f"Running {entry.name} would open more than {depth} playbooks at once."))
        else:
            self.invoke(entry, event=event)

    def end(self, outcome: Outcome) -> None:
        """Unless the goal was reached or given up, the outcome carries a snapshot for hand-back."""
        if outcome.state not in (State.OK, State.CANCELLED) and not outcome.lost:
            outcome = replace(outcome, suspended=(self.snapshot(), *outcome.suspended))
            if outgrown(self.state, outcome):
                outcome = replace(outcome, suspended=(), approval=None, lost=True)
        self.leave(self.frame, outcome)

    def check_size(self) -> None:
        if outgrown(self.state, self.frame):
            self.end(Outcome(state=State.FAILED, reason=OUTGROWN))

    def apply(self, command: Command) -> None:
        if command.preempts:
            self.end(Outcome(state=State.PENDING))
        elif isinstance(move := arguments_of(command), MoveToRelease):
            self.move(move, command.actor)
        else:
            self.answer_command(refusal="The bot has this conversation. Take it over first.")

    def run_wait(self, wait: Wait) -> None:
        if wait.invocation == self.frame.id:
            self.start_unasked_turn()
            self.receive_event(self.take_wait(wait))
        elif any(opened.id == wait.invocation for opened in self.state.stack):
            self.end(Outcome(state=State.PENDING))
        else:
            self.start_unasked_turn()
            self.frame.running_wait = True
            self.run_child(wait.entry, event=self.take_wait(wait))

    def _handed_back(self, begin: Begin) -> None:
        use, self.frame.guarded = self.frame.guarded, None
        if use is None or use.question:
            self.resume_after_hand_back(begin.meanwhile)
        elif begin.approved:
            self.frame.guarded = replace(use, approval=None)
        else:
            self.declined("Not done: a person did not approve it.")
            if not self.blocked:
                self.resume_after_hand_back(begin.meanwhile)

    def _returned(self, outcome: Outcome) -> None:
        mine = (wait for wait in self.state.waits if wait.invocation == self.frame.id)
        woken = not self.state.command and any(wait.due <= self.now for wait in mine)
        if outcome.final:
            self.end(replace(outcome, outputs={}))
        elif outcome.jump and self.frame.running_wait:
            self.run_child(outcome.jump)
        elif outcome.state in (State.OK, State.CANCELLED) or (outcome.state is State.PENDING and woken):
            self.child_returned(outcome)
            self.frame.running_wait = False
        else:
            self.end(replace(outcome, outputs={}))
