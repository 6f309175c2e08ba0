"""What playbooks and flows have in common: they are called, call others, and can be suspended."""

from abc import abstractmethod
from typing import TypeVar

from msgspec.structs import replace

from playcall.playbooks.definitions.base import State
from playcall.playbooks.machine.context import escalation
from playcall.playbooks.machine.effects import Begin, Broke, Input, Returned
from playcall.playbooks.machine.holder import Holder
from playcall.playbooks.machine.moves import Entry
from playcall.playbooks.machine.requests import Command, Event
from playcall.playbooks.machine.state import Child, Errand, Outcome

ChildT = TypeVar("ChildT", bound=Child)


class NestedHolder(Holder[ChildT]):
    @abstractmethod
    def take_result(self, incoming: Input) -> None:
        """Take in the result of an effect of this kind of frame."""

    @abstractmethod
    def child_returned(self, outcome: Outcome) -> None:
        """A child ended OK or CANCELLED, or PENDING because an errand of this frame fell due."""

    @abstractmethod
    def hear_event(self, event: Event) -> None:
        """An errand of this frame fell due, or set this frame off."""

    @abstractmethod
    def carry_on(self, meanwhile: str) -> None:
        """This was the deepest frame when people took the conversation, and they have handed it back."""

    def snapshot(self) -> ChildT:
        return self.frame

    def receive(self, incoming: Input) -> None:
        match incoming:
            case Begin(resumed=True, below=()):
                self.carry_on(incoming.meanwhile)
            case Begin(resumed=True):
                self.resume(incoming.below, incoming.meanwhile, approved=incoming.approved)
            case Begin():
                if self.frame.event:
                    self.hear_event(self.frame.event)
            case Broke():
                self.end(Outcome(state=State.FAILED, reason=incoming.reason))
            case Returned():
                self._returned(incoming.outcome)
            case _:
                self.take_result(incoming)

    def descend(self, entry: Entry, *, event: Event | None = None) -> None:
        if len(self.baton.stack) >= (depth := self.baton.rules.depth):
            self.end(escalation(f"Running {entry.name} would open more than {depth} playbooks at once."))
        else:
            self.invoke(entry, event=event)

    def end(self, outcome: Outcome) -> None:
        """Unless the goal was reached or given up, the outcome carries a snapshot for hand-back."""
        if outcome.state not in (State.OK, State.CANCELLED) and not outcome.lost:
            outcome = replace(outcome, suspended=(self.snapshot(), *outcome.suspended))
        self.leave(self.frame, outcome)

    def obey(self, command: Command) -> None:
        if command.seizes:
            self.end(Outcome(state=State.PENDING))
        elif command.name == "move":
            self.move(command)
        else:
            self.settle(refusal="The bot has this conversation. Take it over first.")

    def run_errand(self, errand: Errand) -> None:
        if errand.invocation == self.frame.id:
            self.start_unasked_turn()
            self.hear_event(self.take_errand(errand))
        elif any(opened.id == errand.invocation for opened in self.baton.stack):
            self.end(Outcome(state=State.PENDING))
        else:
            self.start_unasked_turn()
            self.frame.on_errand = True
            self.descend(errand.entry, event=self.take_errand(errand))

    def _returned(self, outcome: Outcome) -> None:
        mine = (errand for errand in self.baton.errands if errand.invocation == self.frame.id)
        woken = not self.baton.command and any(errand.due <= self.now for errand in mine)
        if outcome.final:
            self.end(replace(outcome, outputs={}))
        elif outcome.state in (State.OK, State.CANCELLED) or (outcome.state is State.PENDING and woken):
            self.child_returned(outcome)
            self.frame.on_errand = False
        else:
            self.end(replace(outcome, outputs={}))
