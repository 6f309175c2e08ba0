"""What every holder of the floor does: take requests, fire timers, and keep errands."""

from abc import ABC, abstractmethod
from itertools import count
from typing import Generic, TypeVar

import msgspec
from msgspec.structs import replace

from playcall.playbooks.facts import Kind
from playcall.playbooks.flows.effects import Advanced, Reacted
from playcall.playbooks.machine.context import ENGINE, Context
from playcall.playbooks.machine.effects import Broke, Idle, Input, Seized, Thought, Wake
from playcall.playbooks.machine.requests import Command, Event, Turn
from playcall.playbooks.machine.rules import Rules
from playcall.playbooks.machine.state import Baton, Errand, InFlight

MAX_EARLY_EVENTS = 32
_MAX_MOVES = 10_000
"""In one step. Workflows run on the worker's event loop, so an endless one would stop every conversation."""

FrameT = TypeVar("FrameT")


def seizing(baton: Baton) -> Command | None:
    """The first command in the inbox that does not wait for its turn."""
    return next((item for item in baton.inbox if isinstance(item, Command) and item.seizes), None)


class Holder(Context, ABC, Generic[FrameT]):
    def __init__(self, baton: Baton, frame: FrameT, now: float) -> None:
        super().__init__(baton, now)
        self.frame = frame

    def run(self, incoming: Input) -> None:
        if isinstance(incoming, Thought) and (command := seizing(self.baton)):
            incoming = Seized(command=command, late=incoming.call)
        elif isinstance(incoming, Advanced | Reacted) and (command := seizing(self.baton)):
            incoming = Seized(command=command)
        if isinstance(incoming, Seized):
            self._take_command(incoming.command)
            if incoming.late:
                self.record(Kind.DROPPED, {"late": incoming.late})
        elif isinstance(incoming, Wake):
            self._wake()
        else:
            if isinstance(incoming, Broke):
                self.record(Kind.BROKE, incoming)
            self.receive(incoming)
        if not (self.blocked or self.baton.command):
            self.check_size()
        moves = count()
        while not self.blocked:
            if next(moves) > _MAX_MOVES:
                raise RuntimeError("The state machine is going round in circles.")
            if self.baton.command:
                self.obey(self.baton.command)
            elif self.baton.turn:
                self.advance()
            else:
                self.rest()

    @abstractmethod
    def receive(self, incoming: Input) -> None:
        """Take in `Begin`, or the result of an effect."""

    @abstractmethod
    def proceed(self) -> None:
        """Do the next thing for the turn in flight."""

    @abstractmethod
    def obey(self, command: Command) -> None:
        """Carry out the command and `settle` it, or pass it up."""

    @abstractmethod
    def run_errand(self, errand: Errand) -> None:
        """The errand has fallen due."""

    def advance(self) -> None:
        self.proceed()

    def check_size(self) -> None:
        """End the frame if it could no longer travel."""

    def deadline(self) -> float | None:
        """When the frame's own timer is due. While there is one, idleness is not counted."""
        return None

    def expire(self) -> None:
        """The frame's own timer has fired."""
        raise NotImplementedError

    def due_errands(self) -> list[Errand]:
        """The errands that this frame can act on."""
        return [errand for errand in self.baton.errands if not errand.reported]

    def may_nudge(self) -> bool:
        return False

    def may_idle_out(self) -> bool:
        return not self.baton.errands and self.deadline() is None

    def rest(self) -> None:
        self.effects.append(Idle(until=min((due for due, _ in self._timers()), default=None)))

    def settle(self, *, refusal: str = "", result: object = None) -> None:
        """Answer the command being carried out."""
        command, self.baton.command = self.baton.command, None
        assert command is not None, "no command is being carried out"
        self.reply(command.id, refusal=refusal, result=result)
        self.flush()

    def gives_way(self) -> bool:
        """Take a takeover or close that was heard during a tool call. Ask before speaking without the model."""
        if command := seizing(self.baton):
            self._take_command(command)
        return command is not None

    def unfinished(self) -> set[str]:
        """The playbooks and flows that the conversation still needs."""
        return {opened.name for opened in self.baton.stack} | {
            errand.entry.name for errand in self.baton.errands
        }

    def move(self, command: Command) -> None:
        """Change to another release. Frames hold only names, so every open playbook carries on."""
        baton = self.baton
        if missing := self.unfinished() - set(command.arguments["names"]):
            return self.settle(
                refusal=f"That release lacks {', '.join(sorted(missing))}, which is unfinished."
            )
        baton.rules = msgspec.convert(command.arguments["rules"], Rules)
        baton.session = replace(baton.session, release=command.arguments["release"])
        # What the new release trusts may have been set by the customer or the model until now.
        self.set_parameters(dict.fromkeys(set(baton.rules.trusted) - set(baton.session.trusted)))
        self.set_parameters(
            {name: baton.session.parameters.get(name) for name in baton.rules.trusted}, trusted=True
        )
        self.record(Kind.MOVED, {"release": baton.session.release}, actor=command.actor)
        return self.settle()

    def take_errand(self, errand: Errand) -> Event:
        """Remove an errand that is due, and give the event that tells its playbook."""
        self.baton.errands = tuple(other for other in self.baton.errands if other.name != errand.name)
        self.baton.active_at, self.baton.nudged = self.now, False
        name = f"{errand.name}.timeout" if errand.awaits_event else errand.name
        self.turn.event = errand.arrived or Event(
            name=name, data={"note": errand.note} if errand.note else None
        )
        return self.turn.event

    def take_event(self, event: Event) -> None:
        """Hand an event to the wait for it, or keep it until there is one."""
        baton = self.baton
        waits = (e for e in baton.errands if e.awaits_event and e.name == event.name and not e.arrived)
        if wait := next(waits, None):
            arrived = replace(wait, arrived=event, due=self.now, reported=False)
            baton.errands = tuple(arrived if errand is wait else errand for errand in baton.errands)
        else:
            baton.early += (event,)

    def _timers(self) -> list[tuple[float, Errand | str]]:
        baton, rules = self.baton, self.baton.rules
        timers: list[tuple[float, Errand | str]] = [(errand.due, errand) for errand in self.due_errands()]
        if (deadline := self.deadline()) is not None:
            timers.append((deadline, "deadline"))
        if self.may_idle_out():
            if rules.nudge_after and not baton.nudged and self.may_nudge():
                timers.append((baton.active_at + rules.nudge_after, "nudge"))
            if rules.close_after:
                timers.append((baton.active_at + rules.close_after, "idle"))
        return timers

    def _wake(self) -> None:
        baton = self.baton
        if request := seizing(baton) or next(iter(baton.inbox), None):
            if isinstance(request, Command):
                self._take_command(request)
            else:
                self._take_turn(request)
        elif due := [timer for timer in self._timers() if timer[0] <= self.now]:
            self._fire(min(due, key=lambda timer: timer[0])[1])

    def _fire(self, timer: Errand | str) -> None:
        self.record(Kind.TIMER, {"errand": timer.name} if isinstance(timer, Errand) else {"timer": timer})
        if isinstance(timer, Errand):
            self.run_errand(timer)
        elif timer == "deadline":
            self.expire()
        elif timer == "nudge":
            self.baton.nudged = True
            self.start_unasked_turn()
            self.announce("nudge")
            self.answer()
        else:
            arguments = {"reason": "idle"}
            self.baton.command = Command(
                id=f"~{self.number()}", actor=ENGINE, name="close", arguments=arguments
            )

    def _take_command(self, command: Command) -> None:
        baton = self.baton
        baton.inbox = tuple(request for request in baton.inbox if request.id != command.id)
        baton.command = command
        self.record(Kind.COMMAND, command, actor=command.actor)

    def _take_turn(self, turn: Turn) -> None:
        baton = self.baton
        baton.inbox = baton.inbox[1:]
        baton.active_at, baton.nudged = self.now, False
        self.record(Kind.TURN, turn, actor=turn.actor)
        if turn.language:
            baton.session = replace(baton.session, language=turn.language)
        if turn.trusted:
            self.set_parameters(turn.trusted, trusted=True)
        if turn.parameters:
            self.set_parameters(turn.parameters)
        if turn.event and turn.event.name in baton.rules.events:
            self.take_event(turn.event)
            self.reply(turn.id)
        else:
            baton.turn = InFlight(id=turn.id, request=turn)
