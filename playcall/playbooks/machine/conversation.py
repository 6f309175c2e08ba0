"""The root of a conversation: it starts playbooks, and holds the floor whenever the bot does not."""

from typing import Any

from playcall.playbooks.definitions.base import State
from playcall.playbooks.facts import Kind
from playcall.playbooks.machine.effects import Begin, Broke, Input, Return, Returned
from playcall.playbooks.machine.holder import Holder
from playcall.playbooks.machine.requests import Command, Owner
from playcall.playbooks.machine.state import Child, Errand, Mutable, Outcome


class Root(Mutable, kw_only=True, tag="root"):
    owner: Owner = "bot"
    state: State = State.PENDING
    suspended: tuple[Child, ...] = ()
    untold: bool = False
    """The conversation failed with no turn to say so in, so the next reply does."""


class RootHolder(Holder[Root]):
    def receive(self, incoming: Input) -> None:
        match incoming:
            case Begin():
                self.baton.active_at = self.now
            case Returned():
                self._returned(incoming.outcome)
            case Broke():
                self._returned(Outcome(state=State.FAILED, reason=incoming.reason))

    def proceed(self) -> None:
        root = self.frame
        if root.owner == "bot":
            self.invoke(self.baton.rules.start)
            return
        if root.owner == "nobody":
            self.announce("goodbye")
        elif root.untold:
            root.untold = False
            self.announce("failed")
        self.answer()

    def obey(self, command: Command) -> None:
        if self.frame.owner == "nobody":
            self.settle(refusal="The conversation has ended.")
        elif command.name == "move":
            self.move(command)
        elif command.name == "close":
            self._close(self.frame.state, command.arguments.get("reason", ""), command.actor)
            self._drop_turn()
            self.settle()
        else:
            self.settle(refusal=f"There is no command named {command.name}.")

    def run_errand(self, errand: Errand) -> None:
        self.start_unasked_turn()
        self.invoke(errand.entry, event=self.take_errand(errand))

    def due_errands(self) -> list[Errand]:
        return super().due_errands() if self.frame.owner == "bot" else []

    def may_idle_out(self) -> bool:
        return self.frame.owner == "bot" and super().may_idle_out()

    def rest(self) -> None:
        if self.frame.owner == "nobody" and not self.baton.inbox:
            self.effects.append(Return(outcome=Outcome(state=self.frame.state)))
        else:
            super().rest()

    def reply(self, request: str, **fields: Any) -> None:
        super().reply(request, state=self.frame.state, owner=self.frame.owner, **fields)

    def _returned(self, outcome: Outcome) -> None:
        self.frame.suspended = outcome.suspended
        if outcome.jump:
            self.invoke(outcome.jump)
        elif outcome.state in (State.FAILED, State.ESCALATED):
            self._escalate(outcome)
        elif outcome.state is not State.PENDING:
            self._finish(outcome)

    def _finish(self, outcome: Outcome) -> None:
        """While a wait or follow-up is open the conversation is too, and a new turn starts the bot afresh."""
        if self.turn.request and not self.turn.messages:
            self.announce("goodbye")
        if not self.baton.errands:
            self._close(outcome.state, outcome.summary, "bot")
        self.answer()

    def _escalate(self, outcome: Outcome) -> None:
        root = self.frame
        root.owner, root.state = "queue", outcome.state
        body = {
            "state": outcome.state,
            "reason": outcome.reason or outcome.summary,
            "summary": outcome.summary,
            "playbooks": [frame.entry.name for frame in outcome.suspended],
            "unknown": self.baton.unknown,
        }
        self.record(Kind.ESCALATED, body)
        if self.baton.turn is None:
            root.untold = True
        else:
            if not outcome.notified:
                self.announce("escalated" if outcome.state is State.ESCALATED else "failed")
            self.answer()
        self.flush()

    def _close(self, state: State, reason: str, actor: str) -> None:
        root = self.frame
        root.owner, root.state, root.suspended, self.baton.errands = "nobody", state, (), ()
        self.record(Kind.ENDED, {"state": state, "reason": reason}, actor=actor)

    def _drop_turn(self) -> None:
        """Answer the turn that a command cut short, without what the bot was about to say."""
        if turn := self.baton.turn:
            if turn.messages:
                self.record(Kind.DROPPED, {"messages": turn.messages})
            turn.messages = ()
            if self.frame.owner == "nobody" and turn.request:
                self.announce("goodbye")
            self.answer()
