"""Runs one scenario once."""

import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from playcall.audit.replay.trace import Trace, TracedAction, tool_action
from playcall.core.errors import BadInput, Conflict, Forbidden
from playcall.core.model_messages import Answer, Call, ModelMessage
from playcall.engine.events import FlowAdvanced
from playcall.engine.in_memory import InMemoryConversation
from playcall.engine.machine.desk import Root
from playcall.engine.records.effects import CallTool, Input, ModelCall, ModelResult, PromptRecord, ToolResult
from playcall.engine.records.flow_effects import FlowResult, HandlersResult, RunFlow, RunHandlers
from playcall.engine.records.requests import Event, Turn
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import FlowFrame
from playcall.models.protocol import ModelError
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.scenario import MockedRun, ScenarioTurn
from playcall.playbooks.flows.records import EndFlow
from playcall.playbooks.functions import FINISH
from playcall.playbooks.moves import Finish, UseTool
from playcall.playbooks.problem import Keys
from playcall.simulation.in_memory_runner import Decide, InMemoryRunner, begin, from_client, unguarded
from playcall.simulation.local_models import LocalModels
from playcall.simulation.scenarios.cases import Case
from playcall.simulation.scenarios.expectations import ACTIONS, Observed, find_actions, matches, misses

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
    actions: list[TracedAction] = field(default_factory=list)
    entered: set[str] = field(default_factory=set)
    """The playbooks and flows that really ran."""
    seconds: float = 0


class _Stuck(Exception):
    """The turn cannot go on."""


class ScenarioRunner(InMemoryRunner):
    """Tool results come from the scenario's mocks, and answers from a real model."""

    def __init__(self, case: Case, models: LocalModels, model: str | None) -> None:
        super().__init__(_begin(case))
        self._case, self._scenario, self._models, self._model = case, case.scenario, models, model
        self._trace, self._result = Trace(), Attempt()
        self._mocked = {run.name for run in case.scenario.playbooks}
        self._used: set[int] = set()
        self._refusals: list[ToolResult] = []
        self._steps = 0

    async def run(self) -> Attempt:
        result, locate, started = self._result, self._case.locate, time.perf_counter()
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
                result.failures = [f"{locate(keys)}: turn {index + 1}: {text}" for keys, text in found]
                break
        else:
            _, missed = find_actions(self._scenario.actions, result.actions)
            result.failures = [f"{locate(keys)}: {text}" for keys, text in missed]
        result.entered = set(self._trace.names.values()) - self._mocked
        result.seconds = time.perf_counter() - started
        return result

    async def _take(self, turn: ScenarioTurn) -> None:
        conversation, self._steps = self.conversation, 0
        until = conversation.now + (turn.after or 0)
        if not turn.after:
            if conversation.ended:
                raise _Stuck("The conversation has already ended.")
            event = Event(name=turn.event.name, data=turn.event.data) if turn.event else None
            request = Turn(id=uuid.uuid4().hex, text=turn.user, event=event, language=turn.language)
            await self.send(replace(request, parameters=turn.parameters, trusted=turn.trusted))
        # Timer by timer, so that a function call gets its result before its deadline passes.
        while (use := conversation.client_use) or conversation.now < until:
            if use is None:
                await self.wait(min(until, getattr(conversation.waiting, "until", None) or until))
            elif (result := self._mocked_result(use)).status == "unknown":
                await self.wait(conversation.now + conversation.state.rules.client_tool_timeout)
            else:
                await self.send(Turn(id=uuid.uuid4().hex, tool_result=from_client(result)))

    def _observe(self, turn: ScenarioTurn) -> Observed:
        conversation, result, events = self.conversation, self._result, self.new_events()
        traced, frame, earlier = self._trace.read(events), conversation.position.frame, len(result.actions)
        given = f"[event {turn.event.name}]" if turn.event else f"customer: {turn.user}"
        result.transcript += [f"[{turn.after:g} s pass]" if turn.after else given]
        result.transcript += [f"  {action}" for action in traced]
        own = (action for action in traced if action.kind in ACTIONS and action.by not in self._mocked)
        # A write that a guard has refused never reached its tool.
        result.actions += (action for action in own if action.result not in self._refusals)
        flow_steps = [event.body.result for event in events if isinstance(event.body, FlowAdvanced)]
        return Observed(
            actions=result.actions[earlier:],
            listed={at - earlier for at in find_actions(self._scenario.actions, result.actions)[0]},
            said=[action.text for action in traced if action.kind == "say"],
            state=frame.state if isinstance(frame, Root) else State.PENDING,
            active="" if isinstance(frame, Root) else frame.entry.name,
            page=self._trace.page if isinstance(frame, FlowFrame) else "",
            intents=[heard.intent for step in flow_steps for heard in step.heard if heard.intent],
            parameters=conversation.state.session.parameters,
        )

    async def decide(self, effect: Decide) -> Input:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise _Stuck(f"The turn takes more than {MAX_STEPS:,} steps.")
        if (name := self.conversation.state.stack[-1].name) not in self._mocked:
            result = await self._models.decide(self._case.release, effect, self._model)
            return unguarded(result) if self._case.example and isinstance(result, ModelResult) else result
        if isinstance(effect, RunHandlers):
            return HandlersResult(occasion=effect.occasion)
        return _ending(effect, self._pick([run for run in self._scenario.playbooks if run.name == name]))

    async def call_tool(self, call: CallTool) -> ToolResult:
        return self._mocked_result(call.use)

    def refusal(self, call: CallTool) -> ToolResult | None:
        if refused := super().refusal(call):
            self._refusals.append(refused)
        return refused

    def _mocked_result(self, use: UseTool) -> ToolResult:
        call = tool_action(use)
        if not (fitting := [mock for mock in self._scenario.tools if matches(mock, call)]):
            raise _Stuck(f"No mock under `tools` fits this call: {call}.")
        if not ((mock := self._pick(fitting)).error or mock.unknown):
            return ToolResult(output=mock.output)
        unknown = mock.unknown and (use.write or use.client)
        return ToolResult(status="unknown" if unknown else "error", output=mock.error or "No answer came.")

    def _pick(self, mocks: list[T]) -> T:
        mock = next((mock for mock in mocks if id(mock) not in self._used), mocks[-1])
        self._used.add(id(mock))
        return mock


def _begin(case: Case) -> InMemoryConversation:
    scenario, release, rules = case.scenario, case.release, rules_of(case.release)
    name = scenario.start or rules.start.name
    entry = replace(rules.start, kind="playbook" if name in release.playbooks else "flow", name=name)
    entry = replace(entry, summary=scenario.summary, inputs=scenario.inputs)
    now = scenario.now or datetime.now(UTC).replace(microsecond=0)
    now = now.replace(tzinfo=now.tzinfo or ZoneInfo(release.agent.time_zone))
    return begin("test", release, now.timestamp(), start=entry, events=() if case.example else rules.events)


def _ending(effect: Decide, mock: MockedRun) -> Input:
    """A mocked playbook or flow is opened like any other, and is given its ending as its first step."""
    name, ends = mock.name, mock.state is not State.PENDING
    if isinstance(effect, RunFlow):
        end = EndFlow(state=mock.state, outputs=mock.outputs, reason=mock.summary)
        return FlowResult(position=effect.position, move=end if ends else None)
    message = ModelMessage(calls=(Call(id="mock", name=FINISH),)) if ends else ModelMessage(text=f"[{name}]")
    call = ModelCall(model="mock", prompt=PromptRecord(renderer=0, blocks=()), answer=Answer(message=message))
    finish = Finish(state=mock.state, summary=mock.summary, outputs=mock.outputs)
    return ModelResult(call=call, moves=(finish,) if ends else ())
