"""What the handler of every frame does: take requests from the inbox, fire timers, and keep waits."""

from abc import ABC, abstractmethod
from itertools import count
from typing import Generic, Literal, TypeVar

from msgspec.structs import replace

from playcall.core.journal import ENGINE
from playcall.engine import events
from playcall.engine.machine.context import StepContext
from playcall.engine.records.commands import Close, MoveToRelease
from playcall.engine.records.effects import Failed, Idle, Input, ModelResult, Preempted, Upgrade, Wake
from playcall.engine.records.flow_effects import FlowResult, HandlersResult
from playcall.engine.records.requests import Command, Event, Turn
from playcall.engine.records.state import ConversationState, CurrentTurn, Wait

MAX_EARLY_EVENTS = 32
_MAX_ITERATIONS = 10_000
"""In one step. Workflows run on the worker's event loop, so an endless one would stop every conversation."""

Timer = Wait | Literal["deadline", "nudge", "idle"]
FrameT = TypeVar("FrameT")


def preempting(state: ConversationState) -> Command | None:
    """The first command in the inbox that interrupts the turn in flight: a takeover or a close."""
    return next((item for item in state.inbox if isinstance(item, Command) and item.preempts), None)


class FrameHandler(StepContext, ABC, Generic[FrameT]):
    def __init__(self, state: ConversationState, frame: FrameT, now: float) -> None:
        super().__init__(state, now)
        self.frame = frame

    def run(self, incoming: Input) -> None:
        if isinstance(incoming, ModelResult) and (command := preempting(self.state)):
            incoming = Preempted(command=command, late=incoming.call)
        elif isinstance(incoming, FlowResult | HandlersResult) and (command := preempting(self.state)):
            incoming = Preempted(command=command)
        if isinstance(incoming, Preempted):
            self._take_command(incoming.command)
            if incoming.late:
                self.record(events.Dropped(late=incoming.late))
        elif isinstance(incoming, Wake):
            self._wake()
        elif isinstance(incoming, Upgrade):
            self.upgrade(incoming)
        else:
            if isinstance(incoming, Failed):
                self.record(incoming)
            self.receive(incoming)
        if not (self.blocked or self.state.command):
            self.check_size()
        moves = count()
        while not self.blocked:
            if next(moves) > _MAX_ITERATIONS:
                raise RuntimeError("The state machine is going round in circles.")
            if self.state.command:
                self.apply(self.state.command)
            elif self.state.turn:
                self.advance()
            else:
                self.go_idle()

    @abstractmethod
    def receive(self, incoming: Input) -> None:
        """Take in `Begin`, or the result of an effect."""

    @abstractmethod
    def proceed(self) -> None:
        """Do the next thing for the turn in flight."""

    @abstractmethod
    def apply(self, command: Command) -> None:
        """Carry out the command and answer it, or pass it up to the caller."""

    @abstractmethod
    def run_wait(self, wait: Wait) -> None:
        """A wait or follow-up has fallen due."""

    def upgrade(self, upgrade: Upgrade) -> None:
        self.record(upgrade)
        self.state.session = replace(self.state.session, version=upgrade.version)

    def advance(self) -> None:
        """`proceed`, unless something comes first, such as the answer to a confirmation question."""
        self.proceed()

    def check_size(self) -> None:
        """End the frame if it has grown too large for a Temporal payload."""

    def deadline(self) -> float | None:
        """When the frame's own timer is due. While there is one, idleness is not counted."""
        return None

    def expire(self) -> None:
        """The frame's own timer has fired."""
        raise NotImplementedError

    def due_waits(self) -> list[Wait]:
        """The waits that this frame can act on."""
        return [wait for wait in self.state.waits if not wait.reported]

    def may_nudge(self) -> bool:
        return False

    def may_idle_out(self) -> bool:
        return not self.state.waits and self.deadline() is None

    def go_idle(self) -> None:
        self.effects.append(Idle(until=min((due for due, _ in self._timers()), default=None)))

    def answer_command(self, *, refusal: str = "", result: object = None) -> None:
        """Answer the command being carried out."""
        self.reply(self.finish_command().id, refusal=refusal, result=result)
        self.flush()

    def finish_command(self) -> Command:
        command, self.state.command = self.state.command, None
        assert command is not None, "no command is being carried out"
        return command

    def take_preempting_command(self) -> bool:
        """Take a takeover or close that came during a tool call. Call this before speaking without the model."""
        if command := preempting(self.state):
            self._take_command(command)
        return command is not None

    def unfinished(self) -> set[str]:
        """The playbooks and flows that the conversation still needs."""
        return {opened.name for opened in self.state.stack} | {wait.entry.name for wait in self.state.waits}

    def move(self, move: MoveToRelease, actor: str) -> None:
        """Change to another release. Frames hold only names, so every open playbook carries on."""
        state = self.state
        if missing := self.unfinished() - set(move.names):
            return self.answer_command(
                refusal=f"That release lacks {', '.join(sorted(missing))}, which is unfinished."
            )
        state.rules = move.rules
        state.session = replace(state.session, release=move.release)
        # What the new release trusts may have been set by the customer or the model until now.
        self.set_parameters(dict.fromkeys(set(state.rules.trusted) - set(state.session.trusted)))
        self.set_parameters(
            {name: state.session.parameters.get(name) for name in state.rules.trusted}, trusted=True
        )
        self.record(events.Moved(release=move.release), actor=actor)
        return self.answer_command()

    def take_wait(self, wait: Wait) -> Event:
        """Remove a wait that is due, and give the event that tells its playbook."""
        self.state.waits = tuple(other for other in self.state.waits if other.name != wait.name)
        self.state.active_at, self.state.nudged = self.now, False
        name = f"{wait.name}.timeout" if wait.awaits_event else wait.name
        self.turn.event = wait.arrived or Event(name=name, data={"note": wait.note} if wait.note else None)
        return self.turn.event

    def take_event(self, event: Event) -> None:
        """Hand an event to the wait for it, or keep it until there is one."""
        state = self.state
        waits = (e for e in state.waits if e.awaits_event and e.name == event.name and not e.arrived)
        if wait := next(waits, None):
            arrived = replace(wait, arrived=event, due=self.now, reported=False)
            state.waits = tuple(arrived if other is wait else other for other in state.waits)
        else:
            state.early += (event,)

    def _timers(self) -> list[tuple[float, Timer]]:
        state, rules = self.state, self.state.rules
        timers: list[tuple[float, Timer]] = [(wait.due, wait) for wait in self.due_waits()]
        if (deadline := self.deadline()) is not None:
            timers.append((deadline, "deadline"))
        if self.may_idle_out():
            if rules.nudge_after and not state.nudged and self.may_nudge():
                timers.append((state.active_at + rules.nudge_after, "nudge"))
            if rules.close_after:
                timers.append((state.active_at + rules.close_after, "idle"))
        return timers

    def _wake(self) -> None:
        state = self.state
        if request := preempting(state) or next(iter(state.inbox), None):
            if isinstance(request, Command):
                self._take_command(request)
            else:
                self._take_turn(request)
        elif due := [timer for timer in self._timers() if timer[0] <= self.now]:
            self._fire(min(due, key=lambda timer: timer[0])[1])

    def _fire(self, timer: Timer) -> None:
        self.record(
            events.TimerFired(wait=timer.name) if isinstance(timer, Wait) else events.TimerFired(timer=timer)
        )
        if isinstance(timer, Wait):
            self.run_wait(timer)
        elif timer == "deadline":
            self.expire()
        elif timer == "nudge":
            self.state.nudged = True
            self.start_unasked_turn()
            self.say_standard("nudge")
            self.end_turn()
        else:
            self.state.command = Close(reason="idle").command(f"~{self.next_number()}", ENGINE)

    def _take_command(self, command: Command) -> None:
        state = self.state
        state.inbox = tuple(request for request in state.inbox if request.id != command.id)
        state.command = command
        self.record(command, actor=command.actor)

    def _take_turn(self, turn: Turn) -> None:
        state = self.state
        state.inbox = state.inbox[1:]
        state.active_at, state.nudged = self.now, False
        self.record(turn, actor=turn.actor)
        if turn.language:
            state.session = replace(state.session, language=turn.language)
        if turn.trusted:
            self.set_parameters(turn.trusted, trusted=True)
        if turn.parameters:
            self.set_parameters(turn.parameters)
        if turn.event and turn.event.name in state.rules.events:
            self.take_event(turn.event)
            self.reply(turn.id)
        else:
            state.turn = CurrentTurn(id=turn.id, request=turn)
