"""Runs one scenario once."""

import time
import uuid
from dataclasses import dataclass, field
from typing import TypeVar
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from playcall.audit.replay.trace import Trace, TracedAction, tool_deed
from playcall.core.errors import BadInput, Conflict, Forbidden
from playcall.core.journal import EventKind
from playcall.core.model_messages import Answer, Call, ModelMessage
from playcall.engine.in_memory import InMemoryConversation, Work
from playcall.engine.machine.desk import Root
from playcall.engine.records.effects import (
    CallModel,
    CallTool,
    Input,
    ModelCall,
    ModelResult,
    PromptRecord,
    ToolResult,
)
from playcall.engine.records.flow_effects import Advance, Advanced, React, Reacted
from playcall.engine.records.requests import ClientResult, Event, Turn
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import FlowRun, Start
from playcall.models.protocol import ModelError
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.scenario import MockedRun, ScenarioTurn
from playcall.playbooks.flows.records import End
from playcall.playbooks.functions import FINISH
from playcall.playbooks.moves import EntryPoint, Finish, UseTool
from playcall.playbooks.problem import Keys
from playcall.simulation.guarding import refusal
from playcall.simulation.runner import Runner
from playcall.simulation.scenarios.cases import Case
from playcall.simulation.scenarios.expectations import (
    ACTIONS,
    Observed,
    find_actions,
    matches,
    misses,
    pattern_of,
)

MAX_STEPS = 2000
"""In one turn of a scenario, where follow-ups that schedule each other could go on for ever."""

T = TypeVar("T")


@dataclass
class Attempt:
    failures: list[str] = field(default_factory=list)
    """Of the first turn that failed, each with its file and line."""
    broken: bool = False
    """The model could not be reached, which says nothing of the agent."""
    transcript: list[str] = field(default_factory=list)
    deeds: list[TracedAction] = field(default_factory=list)
    entered: set[str] = field(default_factory=set)
    """The playbooks and flows that really ran."""
    seconds: float = 0


class _Stuck(Exception):
    """The turn cannot go on."""


async def attempt(case: Case, runner: Runner, model: str | None) -> Attempt:
    return await _Player(case, runner, model).play()


class _Player:
    def __init__(self, case: Case, runner: Runner, model: str | None) -> None:
        self._case, self._scenario, self._runner, self._model = case, case.scenario, runner, model
        self._run, self._trace, self._result = _begin(case), Trace(), Attempt()
        self._mocked = {run.name for run in case.scenario.playbooks}
        self._used: set[int] = set()
        self._actions: list[TracedAction] = []
        self._refusals: list[ToolResult] = []
        self._read = self._steps = 0

    async def play(self) -> Attempt:
        result, started = self._result, time.perf_counter()
        for index, turn in enumerate(self._scenario.turns):
            at: Keys = ("turns", index)
            found = []
            try:
                await self._take(turn)
            except ModelError as error:
                found, result.broken = [(at, f"The model failed: {error}")], True
            except (_Stuck, BadInput, Conflict, Forbidden) as error:
                found = [(at, str(error))]
            observed = self._observe(turn)
            found = found or [((*at, "expect", *keys), text) for keys, text in misses(turn.expect, observed)]
            if found:
                result.failures = [
                    f"{self._case.locate(keys)}: turn {index + 1}: {text}" for keys, text in found
                ]
                break
        else:
            _, missed = find_actions(self._scenario.actions, self._actions)
            result.failures = [f"{self._case.locate(keys)}: {text}" for keys, text in missed]
        result.deeds, result.entered = self._actions, set(self._trace.names.values()) - self._mocked
        result.seconds = time.perf_counter() - started
        return result

    async def _take(self, turn: ScenarioTurn) -> None:
        run, self._steps = self._run, 0
        until = run.now + (turn.after or 0)
        if not turn.after:
            if run.ended:
                raise _Stuck("The conversation has already ended.")
            request = Turn(
                id=uuid.uuid4().hex,
                text=turn.user,
                event=Event(name=turn.event.name, data=turn.event.data) if turn.event else None,
                language=turn.language,
                parameters=turn.parameters,
                trusted=turn.trusted,
            )
            await run.send(request, self)
        # Timer by timer, so that a function call gets its result before its deadline passes.
        while True:
            await self._serve_client()
            if run.now >= until:
                return
            await run.wait(min(until, getattr(run.waiting, "until", None) or until), self)

    async def _serve_client(self) -> None:
        run = self._run
        while use := run.client_use:
            result = self._tool(use)
            if result.status == "unknown":
                await run.wait(run.now + run.state.rules.client_tool_timeout, self)
            else:
                given = ClientResult(
                    output=result.output, error="" if result.status == "ok" else result.output
                )
                await run.send(Turn(id=uuid.uuid4().hex, tool_result=given), self)

    def _observe(self, turn: ScenarioTurn) -> Observed:
        run, trace = self._run, self._trace
        events, seen, self._read = run.events[self._read :], len(trace.deeds), len(run.events)
        trace.read(events)
        deeds = trace.deeds[seen:]
        given = f"[event {turn.event.name}]" if turn.event else f"customer: {turn.user}"
        self._result.transcript += [f"[{turn.after:g} s pass]" if turn.after else given]
        self._result.transcript += [f"  {deed}" for deed in deeds]
        frame, earlier = run.position.frame, len(self._actions)
        self._actions += filter(self._is_action, deeds)
        return Observed(
            actions=self._actions[earlier:],
            listed={at - earlier for at in find_actions(self._scenario.actions, self._actions)[0]},
            said=[deed.text for deed in deeds if deed.kind == "say"],
            state=frame.state if isinstance(frame, Root) else State.PENDING,
            holder="" if isinstance(frame, Root) else frame.entry.name,
            page=trace.page if isinstance(frame, FlowRun) else "",
            intents=[
                heard.intent
                for event in events
                if event.kind == EventKind.FLOW
                for heard in event.body.result.heard
                if heard.intent
            ],
            parameters=run.state.session.parameters,
        )

    def _is_action(self, deed: TracedAction) -> bool:
        """A write that a guard has refused never reached its tool."""
        return deed.kind in ACTIONS and deed.by not in self._mocked and deed.result not in self._refusals

    async def answer(self, effect: Work) -> Input:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise _Stuck(f"The turn takes more than {MAX_STEPS:,} steps.")
        if isinstance(effect, CallTool):
            if refused := refusal(effect, self._run.events):
                self._refusals.append(refused)
                return refused
            return ToolResult() if effect.use.client else self._tool(effect.use)
        name, release = self._run.state.stack[-1].name, self._case.release
        if name in self._mocked:
            if isinstance(effect, React):
                return Reacted(occasion=effect.occasion)
            return _ending(effect, self._pick([run for run in self._scenario.playbooks if run.name == name]))
        if isinstance(effect, CallModel):
            model = await self._runner.models.get(release.playbooks[name].model.name or self._model)
            thought = await self._runner.think(model, release, effect)
            return _unguarded(thought) if self._case.example and isinstance(thought, ModelResult) else thought
        return await self._runner.follow_rules(release, effect)

    def _tool(self, use: UseTool) -> ToolResult:
        call = tool_deed(use)
        if not (fitting := [mock for mock in self._scenario.tools if matches(pattern_of(mock), call)]):
            raise _Stuck(f"No mock under `tools` fits this call: {call}.")
        mock = self._pick(fitting)
        if mock.unknown:
            return ToolResult(
                status="unknown" if use.write or use.client else "error",
                output=mock.error or "No answer came.",
            )
        return ToolResult(status="error", output=mock.error) if mock.error else ToolResult(output=mock.output)

    def _pick(self, mocks: list[T]) -> T:
        mock = next((mock for mock in mocks if id(mock) not in self._used), mocks[-1])
        self._used.add(id(mock))
        return mock


def _begin(case: Case) -> InMemoryConversation:
    scenario, release = case.scenario, case.release
    rules = rules_of(release)
    name = scenario.start or rules.start.name
    entry = EntryPoint(
        kind="playbook" if name in release.playbooks else "flow",
        name=name,
        summary=scenario.summary,
        inputs=scenario.inputs,
        shares_outputs=True,
    )
    start = Start(
        conversation="test",
        release=release.id,
        agent=release.agent.name,
        rules=replace(rules, start=entry, events=() if case.example else rules.events),
        nonce=str(uuid.uuid4()),
    )
    if (now := scenario.now) is None:
        return InMemoryConversation(start, float(round(time.time())))
    return InMemoryConversation(
        start, now.replace(tzinfo=now.tzinfo or ZoneInfo(release.agent.time_zone)).timestamp()
    )


def _unguarded(thought: ModelResult) -> ModelResult:
    """An example shows the model's side alone, without the questions and approvals that guards add."""
    moves = (
        replace(move, question=None, approval=None, grounded=(), once="")
        if isinstance(move, UseTool)
        else move
        for move in thought.moves
    )
    return replace(thought, moves=tuple(moves))


def _ending(effect: CallModel | Advance, mock: MockedRun) -> Input:
    """A mocked playbook or flow is opened like any other, and is given its ending as its first step."""
    ends = mock.state is not State.PENDING
    if isinstance(effect, Advance):
        end = End(state=mock.state, outputs=mock.outputs, reason=mock.summary)
        return Advanced(position=effect.position, move=end if ends else None)
    message = (
        ModelMessage(calls=(Call(id="mock", name=FINISH),)) if ends else ModelMessage(text=f"[{mock.name}]")
    )
    call = ModelCall(model="mock", prompt=PromptRecord(renderer=0, blocks=()), answer=Answer(message=message))
    finish = Finish(state=mock.state, summary=mock.summary, outputs=mock.outputs)
    return ModelResult(call=call, moves=(finish,) if ends else ())
