"""Continues an example: the model sees its actions so far as a conversation, and its next steps are added."""

import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from playcall.audit.replay.trace import Trace
from playcall.audit.scenarios.saving import example_action
from playcall.core.errors import BadInput, NotFound, Unavailable
from playcall.engine.in_memory import InMemoryConversation
from playcall.engine.records.effects import CallModel, CallTool, Failed, Input, ModelResult
from playcall.engine.records.requests import Turn
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import Wait
from playcall.gateway.service import new_id
from playcall.gateway.studio.on_worker import on_worker
from playcall.gateway.studio.studio import Studio, staged_draft
from playcall.playbooks.definitions.example import Example, ExampleAction
from playcall.playbooks.moves import EntryPoint, Finish, Reject
from playcall.playbooks.prompt import action_messages
from playcall.playbooks.release import Release
from playcall.simulation.in_memory_runner import Decide, InMemoryRunner, begin, unguarded
from playcall.store import releases

_Worker = Callable[[CallModel | CallTool], Awaitable[Input]]

MAX_STEPS = 8
_FIRST = 1
"""The number of a conversation's first invocation, which is that of the example's playbook."""


@dataclass
class Continuation:
    actions: list[ExampleAction] = field(default_factory=list)
    ending: Finish | None = None
    note: str = ""
    """What the author has to do before it can go on."""


class Examples(Studio):
    async def carry_on(self, playbook: str, example: Example, position: int | None = None) -> Continuation:
        """Reads really run; a write never does. The saved example at `position` is kept out of the prompt."""
        release = draft = await staged_draft(self._backend, self._folder)
        if playbook not in draft.playbooks:
            raise NotFound(f"The draft has no playbook named {playbook}.")
        if not example.actions and not example.input_summary:
            raise BadInput("Type what the user says, or give the example an input summary.")
        if position is not None and 0 <= position < len(draft.playbooks[playbook].examples):
            release = draft.holding_out(playbook, position)
            await self._store.write(releases.save, release)
        worker = partial(on_worker, self._backend, self.principal.actor)
        return await _ExampleRunner(worker, _begin(draft, playbook, example), release, example).run()


def _begin(draft: Release, playbook: str, example: Example) -> InMemoryConversation:
    """A conversation that starts in the playbook, runs no handlers, and has the example's waits open."""
    entry = EntryPoint(name=playbook, summary=example.input_summary, inputs=example.inputs)
    rules = {"start": entry, "defaults": rules_of(draft).defaults | example.inputs, "handlers": {}}
    conversation = begin(new_id(), draft, time.time(), steps_per_turn=MAX_STEPS, **rules)
    for name in filter(None, {action.wait or action.schedule for action in example.actions}):
        conversation.state.waits += (Wait(name=name, due=math.inf, invocation=_FIRST, entry=entry),)
    return conversation


class _Done(Exception):
    """The example ends here, or needs its author."""


class _ExampleRunner(InMemoryRunner):
    def __init__(
        self, worker: _Worker, conversation: InMemoryConversation, release: Release, example: Example
    ) -> None:
        super().__init__(conversation)
        self._worker, self._release, self._example = worker, release, example
        self._trace, self._result = Trace(), Continuation()

    async def run(self) -> Continuation:
        language = self._example.language
        with suppress(_Done):
            await self.send(Turn(id=new_id(), language="" if language == "any" else language))
        self._add_actions()
        return self._result

    async def decide(self, effect: Decide) -> Input:
        if not (isinstance(effect, CallModel) and effect.frame.id == _FIRST):
            raise _Done
        self._add_actions()
        actions, result = [*self._example.actions, *self._result.actions], self._result
        transcript = action_messages(self._release, effect.frame.entry.name, actions)
        first = next((action.user for action in actions if action.user), "")
        frame = replace(effect.frame, transcript=transcript, first_message=first)
        call = CallModel(session=replace(effect.session, release=self._release.id), turn="", frame=frame)
        if isinstance(answer := await self._worker(call), Failed):
            raise Unavailable(answer.reason)
        if not isinstance(answer, ModelResult):
            raise BadInput("The example is too long for the agent's token budget.")
        if text := (answer.call.answer.message.text if answer.text is None else answer.text).strip():
            result.actions.append(ExampleAction(agent=text))
        match [move for move in answer.moves if isinstance(move, Reject)] or answer.moves:
            case [Reject(problem=problem), *_]:
                result.note = f"The model's call was refused. {problem}"
            case [Finish(jump=None) as finish]:
                result.ending = finish
            case [_, *_]:
                return unguarded(answer, verbatim=False)
        raise _Done

    async def call_tool(self, call: CallTool) -> Input:
        if call.use.write:
            raise _Done
        return await self._worker(call)

    def _add_actions(self) -> None:
        """Add what the state machine has done since the last time."""
        conversation, result = self.conversation, self._result
        for action in self._trace.read(self.new_events()):
            written = example_action(action)
            if action.kind == "finish":  # The engine ended the playbook, as after too many steps.
                result.note = f"The model was stopped. {action.text}"
            elif action.kind == "tool" and (action.write or not action.result):
                result.note = f"{action.detail} was not run. Fill in its output, then generate again."
            elif written and action.invocation and conversation.callers[1:]:
                written[action.kind]["state"] = "OK"
                result.note = f"Fill in what {action.name} returns, then generate again."
            if written:
                result.actions.append(ExampleAction.model_validate(written))
