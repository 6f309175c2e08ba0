"""Runs a recorded conversation's requests on another release or model, with the recorded tool results.

The new run keeps its own words and goes on to the end, so a rewording hides no action that follows from it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from playcall.audit.replay.recording import Recording
from playcall.audit.replay.trace import Exchange, exchanges
from playcall.core.errors import PlaycallError
from playcall.core.journal import EventKind
from playcall.core.model_messages import Answer, Prompt
from playcall.engine.in_memory import InMemoryConversation, Work
from playcall.engine.interpret import interpret
from playcall.engine.machine.step import admit
from playcall.engine.prompting import blocks, conversation_of, digest, prompt_for
from playcall.engine.records.effects import (
    CallModel,
    CallTool,
    Failed,
    Input,
    ModelCall,
    Preempted,
    Summarised,
    ToolResult,
)
from playcall.engine.records.flow_effects import React
from playcall.engine.records.requests import ClientResult, Command, Request, Turn
from playcall.engine.records.rules import rules_of
from playcall.models.protocol import Model
from playcall.playbooks.moves import UseTool
from playcall.playbooks.release import Release
from playcall.playbooks.selection import Selection
from playcall.simulation.guarding import refusal
from playcall.simulation.replay.results import RecordedResults
from playcall.simulation.runner import Runner

_RESULTS = (EventKind.MODEL, EventKind.SUMMARISED, EventKind.TOOL_ANSWERED, EventKind.FLOW)
_TURN_EVENTS = (*_RESULTS, EventKind.TURN, EventKind.TIMER, EventKind.INVOKED, EventKind.REPLY)


class _Stop(Exception):
    """The new run has left what the recording can answer."""


@dataclass
class Cost:
    asked: int = 0
    reused: int = 0
    tokens: int = 0
    """Spent on the calls that were asked."""


class Rerun:
    """`model` is for the playbooks that name none. None is the one that the conversation last used for those."""

    def __init__(self, recording: Recording, release: Release, runner: Runner, model: str | None) -> None:
        self._recording, self._release, self._runner = recording, release, runner
        self.recorded = _until_lost(exchanges(recording.events))
        used = [event.body["call"]["model"] for event in recording.events if event.kind == EventKind.MODEL]
        named = {own.name for each in recording.releases.values() for own in each.own_models().values()}
        self.model = model or next(reversed([name for name in used if name not in named] or used), None)
        self.cost = Cost()
        self.stopped = ""
        """Why the new run could not go on to the recording's end."""
        start = replace(recording.start, release=release.id, rules=rules_of(release))
        self.run = InMemoryConversation(start, recording.events[0].at)
        self._then = recording.releases[recording.start.release]
        self._results = RecordedResults(self.recorded)
        self._index = self._answered = self._first_event = 0
        self._answers: list[ModelCall | Summarised] = []
        self._preemption: Command | None = None
        """The command that has cut a turn short, and so is not sent again."""

    async def go(self) -> None:
        """Raises `ModelError` and `SetupError`."""
        try:
            for index, exchange in enumerate(self.recorded):
                self._index = index
                await self._send(exchange)
                # A request that has been sent goes before the timers that fall due until it is taken.
                times = [event.at for event in exchange.events if event.kind == EventKind.TIMER]
                for following in self.recorded[self._index + 1 : self._index + 2]:
                    times.append(getattr(following.request, "sent_at", 0) or following.events[0].at)
                await self.run.wait(max(times, default=0), self)
        except _Stop as stop:
            self.stopped = str(stop)

    async def _send(self, exchange: Exchange) -> None:
        run, request = self.run, exchange.request
        self._answered, self._first_event, self._answers = 0, len(run.events), self._reusable(exchange)
        run.now = max(run.now, exchange.events[0].at)
        if is_move(request):
            for event in exchange.events:
                if event.kind == EventKind.MOVED:
                    self._then = self._recording.releases[event.body["release"]]
        elif request is not self._preemption:
            if run.ended:
                raise _Stop("The conversation has ended, and the recording goes on.")
            request = self._with_result(request)
            try:
                admit(run.position, request)
            except PlaycallError as error:
                raise _Stop(f"The request is refused: {error}") from None
            run.arrive(request)
            await run.wait(run.now, self)
            if (use := run.client_use) and not self._results.has(use):
                raise _unrecorded(use)

    def _with_result(self, request: Request) -> Request:
        """A client's result answers the call that it was recorded for, and no other."""
        use = self.run.client_use
        taken = any(event.kind == EventKind.TOOL_ANSWERED for event in self.recorded[self._index].events)
        if not (use and taken and isinstance(request, Turn) and request.tool_result):
            return request
        result = self._result(use)
        given = (
            ClientResult(output=result.output) if result.status == "ok" else ClientResult(error=result.output)
        )
        return replace(request, tool_result=given)

    async def answer(self, effect: Work) -> Input:
        if not isinstance(effect, React):
            if interruption := self._interruption():
                return interruption
            self._pass_time()
        if isinstance(effect, CallTool):
            result = self._call(effect)
            if command := self._cutting_in():  # As if heard during the call, so that nothing more is said.
                self.run.arrive(command)
            return result
        if isinstance(effect, CallModel):
            return self._recall(effect) or await self._ask(effect)
        return await self._runner.follow_rules(self._release, effect)

    def _pass_time(self) -> None:
        """A step ends when the recorded one did, so that deadlines fall where they fell."""
        fired = sum(event.kind == EventKind.TIMER for event in self.run.events[self._first_event :])
        times = []
        for event in self.recorded[self._index].events:
            fired -= event.kind == EventKind.TIMER
            if fired >= 0 and event.kind in _RESULTS:
                times.append(event.at)
        self._answered += 1
        self.run.now = max([self.run.now, *times[: self._answered]])

    def _call(self, call: CallTool) -> ToolResult:
        use = call.use
        if not self._results.was_guarded_alike(use, self._index):
            refused = refusal(call, self.run.events)
        else:
            refused = self._results.refusal(use, self._index) if use.client else None
        # A client's call comes here only to be cleared.
        return refused or (ToolResult() if use.client else self._result(use))

    def _interruption(self) -> Failed | Preempted | None:
        """An outage or a takeover cut the recorded turn short. It comes again, after as many steps."""
        events = self.recorded[self._index].events
        if self._answered < sum(event.kind in _RESULTS for event in events):
            return None
        if failed := next((event for event in events if event.kind == EventKind.FAILED), None):
            return msgspec.convert(failed.body, Failed)
        if command := self._cutting_in():
            return Preempted(command=command)
        if self._is_cut_short() and self._index == len(self.recorded) - 1:  # The turn is still under way.
            raise _Stop
        return None

    def _cutting_in(self) -> Command | None:
        for following in self.recorded[self._index + 1 : self._index + 2]:
            if (
                isinstance(command := following.request, Command)
                and command.preempts
                and self._is_cut_short()
            ):
                self._preemption = command
                return command
        return None

    def _is_cut_short(self) -> bool:
        """The recorded turn got no further than this one has, and had no reply of its own."""
        kinds = [event.kind for event in self.recorded[self._index].events]
        return (
            self._answered >= sum(kind in _RESULTS for kind in kinds)
            and EventKind.FAILED not in kinds
            and next((kind for kind in reversed(kinds) if kind in _TURN_EVENTS), None) != EventKind.REPLY
        )

    def _result(self, use: UseTool) -> ToolResult:
        if (result := self._results.take(use, self._index)) is None:
            raise _unrecorded(use)
        return result

    def _reusable(self, exchange: Exchange) -> list[ModelCall | Summarised]:
        answers: list[ModelCall | Summarised] = [
            msgspec.convert(event.body["call"], ModelCall)
            if event.kind == EventKind.MODEL
            else msgspec.convert(event.body["result"], Summarised)
            for event in exchange.events
            if event.kind in (EventKind.MODEL, EventKind.SUMMARISED)
        ]
        return answers

    def _model_of(self, playbook: str) -> str | None:
        return self._release.playbooks[playbook].model.name or self.model

    def _would_repeat(self, playbook: str, recorded: ModelCall | Summarised) -> bool:
        """Whether the same prompt would go to the same model, with the same settings."""
        if playbook not in self._then.playbooks or recorded.model != self._model_of(playbook):
            return False
        before, now = (
            each.agent.model.overridden(each.playbooks[playbook].model)
            for each in (self._then, self._release)
        )
        return all(
            getattr(before, key) == getattr(now, key)
            for key in ("thinking", "temperature", "max_output_tokens")
        )

    def _recall(self, think: CallModel) -> Input | None:
        """Where the examples are as they were, so is the choice among them, and no model has to be opened."""
        name, release, then = think.frame.entry.name, self._release, self._then
        same = name in then.playbooks and then.playbooks[name].examples == release.playbooks[name].examples
        if not (self._answers and same and then.agent.model == release.agent.model):
            return None
        if not self._would_repeat(name, recorded := self._answers[0]):
            return None
        if isinstance(recorded, Summarised):
            if self.cost.asked or recorded.count > len(think.frame.transcript):
                return None
        else:
            examples = recorded.prompt.examples or Selection()
            if any(used.position >= len(release.playbooks[name].examples) for used in examples.used):
                return None
            if prompt_for(release, think, examples)[1].blocks != recorded.prompt.blocks:
                return None
        self.cost.reused += 1
        del self._answers[0]
        return recorded if isinstance(recorded, Summarised) else interpret(release, think, recorded)

    async def _ask(self, think: CallModel) -> Input:
        name, conversation = think.frame.entry.name, conversation_of(self._release, think)

        def recorded(prompt: Prompt) -> Answer | None:
            hashes = tuple(map(digest, blocks(prompt, conversation)))
            for index, call in enumerate(self._answers):
                if (
                    isinstance(call, ModelCall)
                    and call.prompt.blocks == hashes
                    and self._would_repeat(name, call)
                ):
                    del self._answers[: index + 1]
                    return call.answer
            return None

        model = _Thrifty(await self._runner.models.get(self._model_of(name)), recorded, self.cost)
        return await self._runner.think(model, self._release, think)


class _Thrifty:
    """A model that is not asked what it has already answered."""

    def __init__(self, model: Model, recorded: Callable[[Prompt], Answer | None], cost: Cost) -> None:
        self._model, self._recorded, self._cost = model, recorded, cost
        self.name, self.context_tokens = model.name, model.context_tokens

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        if answer := self._recorded(prompt):
            self._cost.reused += 1
            return answer
        answer = await self._model.complete(prompt, on_text)
        self._cost.asked += 1
        self._cost.tokens += answer.usage.input + answer.usage.output
        return answer

    async def aclose(self) -> None:
        """The model is the mind's to close."""


def is_move(request: Request) -> bool:
    """The new run stays on the release under trial."""
    return isinstance(request, Command) and request.name == "move"


def _unrecorded(use: UseTool) -> _Stop:
    return _Stop(f"The recording has no result for this call of {use.tool}.{use.action}.")


def _until_lost(recorded: list[Exchange]) -> list[Exchange]:
    """What a terminated workflow did last may never have been stored."""
    lost = (
        index
        for index, each in enumerate(recorded)
        if any(event.kind == EventKind.LOST for event in each.events)
    )
    return recorded[: next(lost, len(recorded))]
