"""Tickets. While people have a conversation the root is its active workflow, and alone decides who owns it."""

from typing import Any

from msgspec import field
from msgspec.structs import replace

from playcall.core.errors import Conflict
from playcall.core.journal import ENGINE, TicketEvent
from playcall.core.languages import in_language
from playcall.core.messages import Message
from playcall.core.model_messages import UserMessage
from playcall.core.records import MutableRecord
from playcall.engine import events
from playcall.engine.machine.frame import FrameHandler
from playcall.engine.records import commands
from playcall.engine.records.requests import Event, Owner, Turn
from playcall.engine.records.state import Child, Outcome, PlaybookFrame, Wait, Write
from playcall.engine.tickets import lifecycle
from playcall.engine.tickets.changes import TicketChange, brief_of, pending
from playcall.engine.tickets.hand_back import HandBackSummary, quoted
from playcall.engine.tickets.lifecycle import TRANSITIONS, Ticket
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.queue import Cause
from playcall.playbooks.moves import EntryPoint, UseTool
from playcall.playbooks.queues.routing import RoutingInput

_MAX_DEFERRED = 8
_ENDINGS = {
    "resolved": "resolved the matter",
    "handed_back": "handed it back to you",
    "approved": "approved the call",
    "rejected": "rejected the call, so it was not made",
}


class Root(MutableRecord, kw_only=True, tag="root"):
    """The frame of the root workflow."""

    owner: Owner = "bot"
    state: State = State.PENDING
    suspended: tuple[Child, ...] = ()
    """Snapshots of the playbooks and flows that hand-back will restart, outermost first."""
    untold: bool = False
    """The conversation failed between turns, so the next reply has to tell the customer."""
    ticket: Ticket | None = None
    """The open ticket. A person in another help desk owns a conversation without one."""
    tickets: int = 0
    summary: HandBackSummary = field(default=HandBackSummary(), name="account")
    briefing: str = ""
    """The hand-back summary, kept for the start playbook when there was no playbook to hand back to."""


class DeskHandler(FrameHandler[Root]):
    def take_event(self, event: Event) -> None:
        super().take_event(event)
        if self.frame.ticket:
            self._note_on_ticket([wait for wait in self.state.waits if wait.arrived is event], event)

    def deadline(self) -> float | None:
        return self.frame.ticket.due if self.frame.ticket else None

    def expire(self) -> None:
        assert self.frame.ticket is not None, "the root's only timer is its ticket's"
        kind, self.frame.ticket, why = lifecycle.expired(self.frame.ticket, self.state.rules.desk, self.now)
        if kind:
            self._change_ticket(kind, self.frame.ticket, text=why)
            self.flush()

    def _closed_message(self, ticket: Ticket) -> str:
        queue = self.state.rules.desk.queues[ticket.queue]
        return (
            ""
            if queue.hours.is_open(self.now)
            else in_language(queue.closed_message, self.state.session.language)
        )

    def _open_ticket(self, cause: Cause, outcome: Outcome, actor: str) -> Ticket:
        root, session, desk = self.frame, self.state.session, self.state.rules.desk
        brief = brief_of(outcome, self.state)
        names = brief.parameters | (outcome.approval.arguments if outcome.approval else {})
        playbooks = [level.name for level in brief.stack]
        routing = RoutingInput(cause, playbooks, session.language, names, session.parameters, self.now)
        root.tickets, root.summary = root.tickets + 1, HandBackSummary()
        route = desk.route(routing, outcome.queue)
        ticket = lifecycle.opened(session.conversation, root.tickets, cause, route, desk, self.now)
        self._change_ticket(TicketEvent.OPENED, ticket, actor, brief=brief)
        if self.state.turn and (
            event := self.state.turn.event
        ):  # The bot was acting on it, and has not finished.
            ticket = replace(ticket, unanswered=True)
            self._change_ticket(TicketEvent.ANNOTATED, ticket, event=event)
        return ticket

    def _change_ticket(self, kind: TicketEvent, ticket: Ticket, actor: str = ENGINE, **fields: Any) -> None:
        self.frame.owner = lifecycle.OWNERS[ticket.state]
        self.frame.ticket = None if ticket.state == "closed" else ticket
        self.record(TicketChange(ticket=ticket, waits=pending(self.state), **fields), actor=actor, kind=kind)

    def _read_turn(self, ticket: Ticket, turn: Turn) -> None:
        if turn.text:
            self.frame.summary = self.frame.summary.add("Customer", turn.text)
            after = lifecycle.heard(ticket, self.state.rules.desk, self.now)
            self._change_ticket(TicketEvent.MESSAGE, after, turn.actor, text=turn.text)
        elif event := turn.event or Event(name="tool_result", data=turn.tool_result):
            self._note_on_ticket([], event)

    def _note_on_ticket(self, waits: list[Wait], event: Event) -> None:
        """While people have the conversation, whatever would wake the bot only goes on the ticket."""
        assert self.frame.ticket is not None, "people have the conversation"
        self.state.waits = tuple(replace(e, reported=True) if e in waits else e for e in self.state.waits)
        self._change_ticket(TicketEvent.ANNOTATED, self.frame.ticket, event=event)

    def _apply_to_ticket(self, command: commands.DeskCommand, actor: str) -> None:
        """Raises `Conflict` before anything has changed."""
        root, ticket = self.frame, self.frame.ticket
        if ticket is None and root.owner == "person":
            if not isinstance(command, commands.SendReply):
                raise Conflict("This conversation is with a person in another help desk.")
            return self._send_reply(command)
        if isinstance(command, commands.TakeOver):
            ticket = ticket or self._take_from_bot(command.text, actor)
        elif ticket is None or ticket.id != command.ticket:
            raise Conflict(f"Ticket {command.ticket} is closed.")
        if isinstance(command, commands.Approve) and root.suspended and (use := root.suspended[-1].guarded):
            _refuse_if_made(use, command.writes)
        after = lifecycle.apply(ticket, command, actor, self.state.rules.desk, self.now)
        if isinstance(command, commands.Closing):
            return self._close_ticket(after, actor, command)
        self._change_ticket(TRANSITIONS[type(command)].event, after, actor, text=command.text)
        if isinstance(command, commands.SendReply):
            root.summary, root.untold = root.summary.add("Colleague", command.text or "(rich content)"), False
            return self._send_reply(command)
        self._end_turn_unsaid()
        return self.answer_command(result=after.id)

    def _send_reply(self, reply: commands.SendReply) -> None:
        """Answer the command with the person's message to the customer."""
        command = self.finish_command()
        self.state.active_at = self.now
        message = Message(text=reply.text, payload=reply.payload, parts=reply.parts, by="person")
        self.reply(command.id, actor=command.actor, messages=(message,), unasked=True)
        self.flush()

    def _take_from_bot(self, reason: str, actor: str) -> Ticket:
        root, state = self.frame, self.state
        self._mark_client_write_unknown()
        reason = reason or f"{actor} took the conversation over."
        outcome = Outcome(state=State.PENDING, reason=reason, suspended=root.suspended)
        ticket = self._open_ticket("takeover", outcome, actor)
        if turn := state.turn:
            if turn.messages:
                withheld = " ".join(message.text for message in turn.messages)
                root.summary = root.summary.add("Your words, which the customer never got", withheld)
            if turn.request and turn.request.text:
                root.summary = root.summary.add("Customer", turn.request.text)
                return replace(ticket, unanswered=True)
        return ticket

    def _mark_client_write_unknown(self) -> bool:
        """The client may have made a write whose result the bot will now never read."""
        deepest = self.frame.suspended[-1] if self.frame.suspended else None
        if isinstance(deepest, PlaybookFrame) and deepest.client_call:
            use = deepest.agenda[0].move
            if isinstance(use, UseTool) and use.write:
                self.mark_unknown(Write(key=deepest.key, use=use))
                return True
        return False

    def _close_ticket(self, ticket: Ticket, actor: str, command: commands.Closing) -> None:
        """Close the ticket. The bot goes on, or sleeps until a kept wait ends, or the conversation is over."""
        root, state = self.frame, self.state
        decided = ticket.ending in ("approved", "rejected")
        called_off = [] if decided else self._cancel_all_but(command.keep, actor)
        state.waits = tuple(replace(wait, reported=False) for wait in state.waits)
        self._change_ticket(TicketEvent.CLOSED, ticket, actor, text=command.text)
        for write in command.writes:
            root.summary = root.summary.add_write(write)
            if not write.certain:
                self.mark_unknown(Write(key=write.key, use=write.use))
        meanwhile = root.summary.text(
            f"The colleague {_ENDINGS[str(ticket.ending)]}.",
            f"They tell you: {quoted(command.text)}" if command.text else "",
            f"They called off: {', '.join(called_off)}." if called_off else "",
        )
        suspended = () if ticket.ending == "resolved" else root.suspended
        root.state, root.suspended, root.summary, root.untold = State.PENDING, (), HandBackSummary(), False
        state.active_at, state.nudged = self.now, False
        if ticket.ending == "resolved" and not state.waits:
            self._close(State.OK, command.text, actor)
            return self.answer_command(result=ticket.id)
        # A wait may start its playbook afresh, which then knows only what its entry says.
        state.waits = tuple(replace(e, entry=briefed(e.entry, meanwhile)) for e in state.waits)
        self.answer_command(result=ticket.id)
        speak = isinstance(command, commands.HandBack) and (
            ticket.unanswered if command.speak is None else command.speak
        )
        if speak or decided:
            self.start_unasked_turn()
        if suspended:
            # `resume` tells the deepest playbook, unless that has an approved call to make first. Its callers
            # must know as well, or one of them might do it all again.
            approved = ticket.ending == "approved"
            told = [_with_note(frame, meanwhile) for frame in (suspended if approved else suspended[:-1])]
            return self.resume((*told, *suspended[len(told) :]), meanwhile, approved=approved)
        root.briefing = meanwhile
        return None

    def _cancel_all_but(self, names: tuple[str, ...], actor: str) -> list[str]:
        """Cancel every wait, follow-up and early event except `names`, and give the cancelled names."""
        state = self.state
        known = list(dict.fromkeys(item.name for item in pending(state)))
        if strange := [name for name in names if name not in known]:
            choices = f"There are: {', '.join(known)}." if known else "There are none."
            raise Conflict(f"No wait, follow-up or event is named {strange[0]}. {choices}")
        state.waits = tuple(wait for wait in state.waits if wait.name in names)
        state.early = tuple(event for event in state.early if event.name in names)
        called_off = [name for name in known if name not in names]
        for name in called_off:
            self.record(events.WaitCancelled(name=name), actor=actor)
        return called_off

    def _close(self, state: State, reason: str, actor: str) -> None:
        root, self.state.waits = self.frame, ()
        if root.ticket:
            self._change_ticket(TicketEvent.CLOSED, lifecycle.closed(root.ticket), actor, text=reason)
        root.owner, root.state = "nobody", state
        self.record(events.ConversationEnded(state=state, reason=reason), actor=actor)

    def _end_turn_unsaid(self) -> None:
        """Answer the turn that a command cut short, without what the bot was about to say or do."""
        if turn := self.state.turn:
            deepest = self.frame.suspended[-1] if self.frame.suspended else None
            calls = [planned.call for planned in deepest.agenda] if isinstance(deepest, PlaybookFrame) else []
            if turn.messages or calls:
                self.record(events.Dropped(messages=turn.messages, calls=tuple(calls)))
            turn.messages = ()
            if self.frame.owner == "nobody" and turn.request:
                self.say_standard("goodbye")
            self.end_turn()


def _refuse_if_made(use: UseTool, writes: tuple[commands.CompletedWrite, ...]) -> None:
    if any((write.use.tool, write.use.action) == (use.tool, use.action) for write in writes):
        raise Conflict(
            f"{use.action} has already been called on this ticket. Reject the bot's call, or hand back."
        )


def briefed(entry: EntryPoint, meanwhile: str) -> EntryPoint:
    before = f"\nBefore that: {quoted(entry.summary)}" if entry.summary else ""
    return replace(entry, summary=meanwhile + before) if meanwhile else entry


def _with_note(frame: Child, meanwhile: str) -> Child:
    if not isinstance(frame, PlaybookFrame):
        return frame
    note = UserMessage(text=meanwhile, note=True)
    if frame.agenda:
        return replace(frame, deferred=(*frame.deferred, note)[-_MAX_DEFERRED:])
    return replace(frame, transcript=(*frame.transcript, note))
