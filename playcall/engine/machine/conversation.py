"""The root of a conversation: it starts playbooks, and is the active workflow whenever no playbook or flow is."""

from typing import Any

from msgspec.structs import replace

from playcall.core.errors import Conflict
from playcall.core.journal import ENGINE, TicketEvent
from playcall.core.messages import Message
from playcall.engine import events
from playcall.engine.machine.desk import DeskHandler, briefed
from playcall.engine.machine.frame import preempting
from playcall.engine.records import commands
from playcall.engine.records.effects import Begin, Failed, Input, Return, Returned
from playcall.engine.records.requests import Command, Event
from playcall.engine.records.state import Outcome, Wait
from playcall.engine.tickets.lifecycle import Ticket, rehomed
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.queue import Cause


class ConversationHandler(DeskHandler):
    def receive(self, incoming: Input) -> None:
        match incoming:
            case Begin():
                self.state.active_at = self.now
            case Returned():
                self._returned(incoming.outcome)
            case Failed():
                self._returned(Outcome(state=State.FAILED, reason=incoming.reason))

    def proceed(self) -> None:
        root = self.frame
        if root.owner == "bot":
            start, root.briefing = briefed(self.state.rules.start, root.briefing), ""
            self.invoke(start)
            return
        if root.owner == "nobody":
            self.say_standard("goodbye")
        elif root.untold:
            root.untold = False
            self.say_standard("failed")
        if root.ticket and self.turn.request:
            self._read_turn(root.ticket, self.turn.request)
        self.end_turn()

    def apply(self, command: Command) -> None:
        match commands.arguments_of(command):
            case _ if self.frame.owner == "nobody":
                self.answer_command(refusal="The conversation has ended.")
            case None:
                self.answer_command(refusal=f"There is no command named {command.name}.")
            case commands.MoveToRelease() as move:
                self.move(move, command.actor)
            case commands.Attend() as attend:
                self._attend(attend)
            case commands.Close() as close:
                self._close_if_safe(close.reason, command.actor)
            case on_ticket:
                try:
                    self._apply_to_ticket(on_ticket, command.actor)
                except Conflict as refusal:
                    self.answer_command(refusal=str(refusal))

    def unfinished(self) -> set[str]:
        return super().unfinished() | {frame.entry.name for frame in self.frame.suspended}

    def move(self, move: commands.MoveToRelease, actor: str) -> None:
        root = self.frame
        super().move(move, actor)
        if root.ticket and (after := rehomed(root.ticket, self.state.rules.desk, self.now)) != root.ticket:
            self._change_ticket(TicketEvent.TRANSFERRED, after, actor, text="It moved to another release.")

    def run_wait(self, wait: Wait) -> None:
        if self.frame.ticket:
            name = f"{wait.name}.timeout" if wait.awaits_event else wait.name
            self._note_on_ticket([wait], wait.arrived or Event(name=name))
            self.flush()
        else:
            self.start_unasked_turn()
            self.invoke(wait.entry, event=self.take_wait(wait))

    def may_idle_out(self) -> bool:
        return self.frame.ticket is None and self.frame.owner != "nobody" and super().may_idle_out()

    def go_idle(self) -> None:
        if self.frame.owner == "nobody" and not self.state.inbox:
            self.effects.append(Return(outcome=Outcome(state=self.frame.state)))
        else:
            super().go_idle()

    def reply(self, request: str, **fields: Any) -> None:
        super().reply(request, state=self.frame.state, owner=self.frame.owner, **fields)

    def _close_if_safe(self, reason: str, actor: str) -> None:
        """Refuse to close while a write has an unknown outcome that nobody has looked into."""
        root, refusal = self.frame, ""
        if root.ticket is None and self._mark_client_write_unknown():
            why = "The conversation was to be closed while the client had a write to make."
            self._open_ticket(
                "failed", Outcome(state=State.FAILED, reason=why, suspended=root.suspended), ENGINE
            )
        if root.ticket and root.ticket.state == "waiting" and self.state.unknown:
            refusal = f"Nobody knows whether a write happened. Resolve ticket {root.ticket.id} instead."
        else:
            self._close(root.state, reason, actor)
        self._end_turn_unsaid()
        self.answer_command(refusal=refusal)

    def _attend(self, attend: commands.Attend) -> None:
        """A person in another help desk has the conversation from its start, so there is no bot or ticket."""
        state = self.state
        if state.counter or self.frame.owner != "bot":
            return self.answer_command(refusal="This conversation has already begun.")
        state.session = replace(state.session, language=attend.language or state.session.language)
        self.set_parameters(attend.trusted, trusted=True)
        self.set_parameters(attend.parameters)
        self.frame.owner = "person"
        return self.answer_command()

    def _returned(self, outcome: Outcome) -> None:
        self.frame.suspended = outcome.suspended or (self.frame.suspended if self.frame.ticket else ())
        if outcome.jump:
            self.invoke(outcome.jump)
        elif outcome.state in (State.FAILED, State.ESCALATED):
            self._escalate(outcome)
        elif outcome.state is not State.PENDING:
            self._finish(outcome)

    def _finish(self, outcome: Outcome) -> None:
        """While a wait or follow-up is open the conversation is too, and a new turn starts the bot afresh."""
        if self.state.turn is None:  # A hand-back has ended the start flow.
            self.start_unasked_turn()
        if (self.turn.request or outcome.state is State.CANCELLED) and not self.turn.messages:
            self.say_standard("goodbye")
        if not self.state.waits:
            self._close(outcome.state, outcome.summary, "bot")
        self.end_turn()

    def _escalate(self, outcome: Outcome) -> None:
        root = self.frame
        if root.ticket:
            return self._skip_what_failed(root.ticket, outcome.reason)
        root.state = outcome.state
        self.record(
            events.Escalated(
                state=outcome.state,
                reason=outcome.reason or outcome.summary,
                summary=outcome.summary,
                playbooks=tuple(frame.entry.name for frame in outcome.suspended),
                unknown=self.state.unknown,
            )
        )
        cause: Cause = "failed" if outcome.state is State.FAILED else "escalated"
        ticket = self._open_ticket("approval" if outcome.approval else cause, outcome, ENGINE)
        if self.state.turn is None:
            root.untold = True
        else:
            if text := self._closed_message(ticket):
                self.say(Message(text=text, by="system"))
            elif not outcome.notified:
                self.say_standard("failed" if outcome.state is State.FAILED else "escalated")
            self.end_turn()
        return self.flush()

    def _skip_what_failed(self, ticket: Ticket, reason: str) -> None:
        """A step failed while people had the conversation. Drop the request or timer that caused it."""
        state = self.state
        if request := preempting(state) or next(iter(state.inbox), None):
            state.inbox = tuple(other for other in state.inbox if other is not request)
            self.record(events.Dropped(request=request), actor=request.actor)
            self.reply(request.id, refusal=reason)
        else:
            self.frame.ticket = replace(ticket, due=None)
