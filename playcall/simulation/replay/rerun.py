"""Runs a recorded conversation's requests on another release or model, with the recorded tool results.

The new run keeps its own words and goes on to the end, so a rewording hides no action that follows from it.
"""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from itertools import takewhile
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from playcall.audit.replay.recording import Recording
from playcall.audit.replay.trace import Exchange, exchanges
from playcall.core.errors import PlaycallError
from playcall.core.journal import EventKind
from playcall.core.model_messages import Answer, Prompt
from playcall.engine.events import Moved
from playcall.engine.in_memory import InMemoryConversation, Work
from playcall.engine.interpret import interpret
from playcall.engine.machine.step import admit
from playcall.engine.prompting import blocks, conversation_of, digest, prompt_for
from playcall.engine.records import effects
from playcall.engine.records.commands import MoveToRelease
from playcall.engine.records.effects import CallModel, CallTool, Input, ModelCall, Summarised, ToolResult
from playcall.engine.records.flow_effects import RunHandlers
from playcall.engine.records.requests import Command, Request, Turn
from playcall.playbooks.moves import UseTool
from playcall.playbooks.release import Release
from playcall.playbooks.selection import Selection
from playcall.simulation.in_memory_runner import Decide, InMemoryRunner, from_client
from playcall.simulation.local_models import LocalModels
from playcall.simulation.replay.results import RecordedResults
from playcall.store.releases import start_of

_RESULTS = (EventKind.MODEL, EventKind.SUMMARISED, EventKind.TOOL_ANSWERED, EventKind.FLOW)
_TURN_EVENTS = (*_RESULTS, EventKind.TURN, EventKind.TIMER, EventKind.INVOKED, EventKind.REPLY)
_SETTINGS = attrgetter("thinking", "temperature", "max_output_tokens")


class _OffRecording(Exception):
    """The new run has left what the recording can answer."""


class Rerun(InMemoryRunner):
    def __init__(
        self, recording: Recording, release: Release, models: LocalModels, model: str | None
    ) -> None:
        """`model` is for the playbooks that name none. None is the one that the conversation last used for those."""
        first = recording.start
        start = replace(start_of(first.conversation, release, first.follows), nonce=first.nonce)
        super().__init__(InMemoryConversation(start, recording.events[0].at))
        self._recording, self._release, self._models = recording, release, models
        everything = exchanges(recording.events)
        # What a terminated workflow did last may never have been stored.
        self.recorded = list(takewhile(lambda each: EventKind.LOST not in _kinds(each), everything))
        used = [call.model for each in everything for call in each.model_calls if isinstance(call, ModelCall)]
        named = {own.name for each in recording.releases.values() for own in each.own_models().values()}
        self.model = model or next(reversed([name for name in used if name not in named] or used), None)
        self.asked = self.reused = self.spent_tokens = 0
        """Model calls that were made or taken from the recording, and the tokens of those made."""
        self.stopped = ""
        """Why the new run could not go on to the recording's end."""
        self._then = recording.releases[first.release]
        self._results = RecordedResults(self.recorded)
        self._index = self._answered = self._first_event = 0
        self._answers: list[ModelCall | Summarised] = []
        self._preemption: Command | None = None
        """The command that has cut a turn short, and so is not sent again."""

    async def run(self) -> None:
        """Raises `ModelError` and `SetupError`."""
        try:
            for index, exchange in enumerate(self.recorded):
                self._index = index
                await self._repeat(exchange)
                # A request that has been sent goes before the timers that fall due until it is taken.
                times = [event.at for event in exchange.events if event.kind == EventKind.TIMER]
                for following in self.recorded[index + 1 : index + 2]:
                    times.append(getattr(following.request, "sent_at", 0) or following.events[0].at)
                await self.wait(max(times, default=0))
        except _OffRecording as stop:
            self.stopped = str(stop)

    async def _repeat(self, exchange: Exchange) -> None:
        conversation, request = self.conversation, exchange.request
        self._answered, self._first_event, self._answers = 0, len(conversation.events), exchange.model_calls
        conversation.now = max(conversation.now, exchange.events[0].at)
        for event in exchange.events:
            if isinstance(event.body, Moved):
                self._then = self._recording.releases[event.body.release]
        if is_move(request) or request is self._preemption:
            return
        if conversation.ended:
            raise _OffRecording("The conversation has ended, and the recording goes on.")
        # A client's result answers the call that it was recorded for, and no other.
        use = conversation.client_use if EventKind.TOOL_ANSWERED in _kinds(exchange) else None
        if use and isinstance(request, Turn) and request.tool_result:
            request = replace(request, tool_result=from_client(self._result(use)))
        try:
            admit(conversation.position, request)
        except PlaycallError as error:
            raise _OffRecording(f"The request is refused: {error}") from None
        await self.send(request)
        if (use := conversation.client_use) and not self._results.has(use):
            raise _unrecorded(use)

    async def answer(self, effect: Work) -> Input:
        if not isinstance(effect, RunHandlers):
            if interruption := self._interruption():
                return interruption
            self._pass_time()
        result = await super().answer(effect)
        if isinstance(effect, CallTool) and (command := self._cutting_in()):
            self.conversation.arrive(command)  # As if it came during the call, so that nothing more is said.
        return result

    async def decide(self, effect: Decide) -> Input:
        if isinstance(effect, CallModel):
            return self._recall(effect) or await self._ask(effect)
        return await self._models.decide(self._release, effect, self.model)

    async def call_tool(self, call: CallTool) -> ToolResult:
        return self._result(call.use)

    def refusal(self, call: CallTool) -> ToolResult | None:
        if not self._results.was_guarded_alike(call.use, self._index):
            return super().refusal(call)
        return self._results.refusal(call.use, self._index) if call.use.client else None

    def _pass_time(self) -> None:
        """A step ends when the recorded one did, so that deadlines fall where they fell."""
        fired = sum(event.kind == EventKind.TIMER for event in self.conversation.events[self._first_event :])
        times = []
        for event in self.recorded[self._index].events:
            fired -= event.kind == EventKind.TIMER
            if fired >= 0 and event.kind in _RESULTS:
                times.append(event.at)
        self._answered += 1
        self.conversation.now = max([self.conversation.now, *times[: self._answered]])

    def _interruption(self) -> Input | None:
        """An outage or a takeover that cut the recorded turn short comes again, after as many steps."""
        events = self.recorded[self._index].events
        if self._answered < sum(event.kind in _RESULTS for event in events):
            return None
        if failed := next((event.body for event in events if isinstance(event.body, effects.Failed)), None):
            return failed
        if command := self._cutting_in():
            return effects.Preempted(command=command)
        if self._is_cut_short() and self._index == len(self.recorded) - 1:  # The turn is still under way.
            raise _OffRecording
        return None

    def _cutting_in(self) -> Command | None:
        match self.recorded[self._index + 1 : self._index + 2]:
            case [Exchange(request=Command(preempts=True) as command)] if self._is_cut_short():
                self._preemption = command
                return command
        return None

    def _is_cut_short(self) -> bool:
        """The recorded turn got no further than this one has, and had no reply of its own."""
        kinds = _kinds(self.recorded[self._index])
        return (
            self._answered >= sum(kind in _RESULTS for kind in kinds)
            and EventKind.FAILED not in kinds
            and next((kind for kind in reversed(kinds) if kind in _TURN_EVENTS), None) != EventKind.REPLY
        )

    def _result(self, use: UseTool) -> ToolResult:
        if (result := self._results.take(use, self._index)) is None:
            raise _unrecorded(use)
        return result

    def _model_of(self, playbook: str) -> str | None:
        return self._release.playbooks[playbook].model.name or self.model

    def _repeats(self, playbook: str, recorded: ModelCall | Summarised) -> bool:
        """Whether the same prompt would go to the same model, with the same settings."""
        if playbook not in self._then.playbooks or recorded.model != self._model_of(playbook):
            return False
        releases = (self._then, self._release)
        before, now = (each.agent.model.overridden(each.playbooks[playbook].model) for each in releases)
        return bool(_SETTINGS(before) == _SETTINGS(now))

    def _recall(self, effect: CallModel) -> Input | None:
        """The recorded answer, if the examples and the prompt are unchanged. No model is opened to find out."""
        name, release, then = effect.frame.entry.name, self._release, self._then
        same = name in then.playbooks and then.playbooks[name].examples == release.playbooks[name].examples
        if not (self._answers and same and then.agent.model == release.agent.model):
            return None
        if not self._repeats(name, recorded := self._answers[0]):
            return None
        if isinstance(recorded, Summarised):
            if self.asked or recorded.count > len(effect.frame.transcript):
                return None
        else:
            examples = recorded.prompt.examples or Selection()
            if any(used.position >= len(release.playbooks[name].examples) for used in examples.used):
                return None
            if prompt_for(release, effect, examples)[1].blocks != recorded.prompt.blocks:
                return None
        self.reused += 1
        del self._answers[0]
        return recorded if isinstance(recorded, Summarised) else interpret(release, effect, recorded)

    async def _ask(self, effect: CallModel) -> Input:
        """Call the model, unless the prompt turns out to be one that it has already answered."""
        name, conversation = effect.frame.entry.name, conversation_of(self._release, effect)
        model = await self._models.models.get(self._model_of(name))

        async def complete(prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
            sent = tuple(map(digest, blocks(prompt, conversation)))
            for index, call in enumerate(self._answers):
                if isinstance(call, ModelCall) and call.prompt.blocks == sent and self._repeats(name, call):
                    del self._answers[: index + 1]
                    self.reused += 1
                    return call.answer
            answer = await model.complete(prompt, on_text)
            self.asked += 1
            self.spent_tokens += answer.usage.input + answer.usage.output
            return answer

        cached = _CachedModel(model.name, model.context_tokens, complete)
        return await self._models.call_model(cached, self._release, effect)


@dataclass
class _CachedModel:
    name: str
    context_tokens: int | None
    complete: Callable[..., Coroutine[Any, Any, Answer]]

    async def aclose(self) -> None:
        """Whoever opened the real model closes it."""


def is_move(request: Request) -> bool:
    """The new run stays on the release that is being compared."""
    return isinstance(request, Command) and request.name == MoveToRelease.name


def _unrecorded(use: UseTool) -> _OffRecording:
    return _OffRecording(f"The recording has no result for this call of {use.tool}.{use.action}.")


def _kinds(exchange: Exchange) -> list[str]:
    return [event.kind for event in exchange.events]
