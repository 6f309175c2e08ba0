"""Drives the state machine in memory, as `workflows/engine.py` does with Temporal.

A list of waiting callers stands for the parent workflows, and time passes only when told to.
"""

from typing import Protocol

from playcall.core.journal import JournalEvent, UnstoredEvents
from playcall.engine import events
from playcall.engine.machine.frame import preempting
from playcall.engine.machine.step import Position, admit, after_loss, start, step
from playcall.engine.records.effects import (
    Arrived,
    Begin,
    Blocking,
    CallModel,
    CallTool,
    Idle,
    Input,
    Invoke,
    Notice,
    Preempted,
    Return,
    Returned,
    Wake,
)
from playcall.engine.records.flow_effects import RunFlow, RunHandlers
from playcall.engine.records.requests import Request
from playcall.engine.records.state import ConversationState, PlaybookFrame, Start
from playcall.playbooks.moves import UseTool

Work = CallModel | RunFlow | RunHandlers | CallTool


class World(Protocol):
    async def answer(self, effect: Work) -> Input:
        """What the effect's activity would give. To stop the run, raise."""


class InMemoryConversation:
    """One conversation. Use `send` and `wait` with a `World`, or else take single steps."""

    waiting: Blocking
    """The effect whose result is the next input."""

    def __init__(self, begin: Start, now: float) -> None:
        self.now = now
        self.events: list[JournalEvent] = []
        self.position = start(begin, now)
        self.callers: list[Position] = []
        """Outermost first, each with the state that it gave to its child."""
        self.give(Begin())

    @property
    def state(self) -> ConversationState:
        return self.position.state

    @property
    def ended(self) -> bool:
        return isinstance(self.waiting, Return) and not self.callers

    @property
    def client_use(self) -> UseTool | None:
        """The function call that waits for the client's result."""
        frame = self.position.frame
        if not (isinstance(frame, PlaybookFrame) and (call := frame.client_call)):
            return None
        return UseTool(tool=call.tool, action=call.action, arguments=call.input, client=True)

    async def send(self, request: Request, world: World) -> None:
        """Take a request, and run until nothing is left to do now. A refusal is raised as a gateway's is."""
        admit(self.position, request)
        self.arrive(request)
        await self.wait(self.now, world)

    async def wait(self, until: float, world: World) -> None:
        """Run, firing each timer at its time, until nothing is left to do by `until`."""
        while not self.ended:
            match waiting := self.waiting:
                case Invoke() | Return():
                    self.hand_over()
                case Idle() if self.state.inbox:
                    self.give(Wake())
                case Idle():
                    if waiting.until is None or waiting.until > max(until, self.now):
                        break
                    self.now = max(self.now, waiting.until)
                    self.give(Wake())
                case _:
                    command = preempting(self.state)
                    self.give(Preempted(command=command) if command else await world.answer(waiting))
        self.now = max(self.now, until)

    def arrive(self, request: Request) -> None:
        """Put a request that has been admitted in the inbox. It may come at any point of a turn."""
        self.position, _ = step(self.position, Arrived(request=request), self.now)

    def give(self, incoming: Input) -> None:
        """Take one step at the time `now`. Its events count as stored at once."""
        self.position, effects = step(self.position, incoming, self.now)
        waiting, journal = effects[-1], self.state.journal
        assert not isinstance(waiting, Notice), "a step ends with an effect that has a result"
        self.waiting = waiting
        self.events += journal.events
        self.state.journal = UnstoredEvents(stored=journal.total)

    def hand_over(self) -> None:
        """Carry out the `Invoke` or `Return` that is waiting."""
        if isinstance(waiting := self.waiting, Invoke):
            self.callers.append(self.position)
            self.position = Position(waiting.frame, self.state)
            self.give(waiting.begin)
        else:
            assert isinstance(waiting, Return), "no child is starting or returning"
            self.position = Position(self.callers.pop().frame, self.state)
            self.give(Returned(outcome=waiting.outcome))

    def lose(self, invocation: int, workflow: str) -> None:
        """The workflow of an open invocation is terminated. Go on with `hand_over`."""
        if isinstance(self.waiting, Invoke):
            self.callers.append(self.position)
        while self.callers[-1].state.stack[-1].id != invocation:
            self.callers.pop()
        self.events.append(events.event_of(events.WorkflowLost(workflow=workflow), self.now))
        outcome, state = after_loss(self.callers[-1].state, len(self.events), workflow)
        self.position, self.waiting = self.position._replace(state=state), Return(outcome=outcome)
