"""Derives a conversation again from what came into it, and checks every event against the journal.

Requests, times, model answers, chosen examples, what flows heard and tool results are taken as recorded.
All else is worked out anew, from the stored release.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from playcall.audit.replay.recording import Recording, plain
from playcall.core.errors import NotFound
from playcall.core.journal import EventKind, JournalEvent
from playcall.core.masking import HIDDEN_HASH
from playcall.core.model_messages import Prompt
from playcall.core.records import Record
from playcall.engine import events, versions
from playcall.engine.events import body_of
from playcall.engine.flows.advance import steer
from playcall.engine.flows.handlers import react
from playcall.engine.in_memory import InMemoryConversation
from playcall.engine.interpret import interpret
from playcall.engine.prompting import prompt_for
from playcall.engine.records.effects import (
    CallModel,
    CallTool,
    Failed,
    Idle,
    Input,
    Invoke,
    Preempted,
    PromptRecord,
    Return,
    Upgrade,
    Wake,
)
from playcall.engine.records.flow_effects import RunFlow, RunHandlers
from playcall.engine.records.requests import Command, Turn
from playcall.engine.records.state import Wait
from playcall.playbooks.flows.records import NluRequest
from playcall.playbooks.release import Release
from playcall.playbooks.selection import Selection

_BLOCKS = ("functions", "instructions", "examples", "conversation")
_NEEDS = {
    CallModel: "a model's answer",
    CallTool: "a tool's result",
    RunFlow: "a step of a flow",
    RunHandlers: "a run of its handlers",
}


class Difference(Record, frozen=True, kw_only=True):
    sequence: int
    """The journal entry at which the replay first differs from the record."""
    kind: str
    what: str
    recorded: Any = None
    derived: Any = None


class Replayed(msgspec.Struct, kw_only=True):
    """The counts are of what was confirmed."""

    conversation: str
    events: int = msgspec.field(default=0, name="facts")
    turns: int = 0
    prompts: int = 0
    tool_calls: int = 0
    replies: int = 0
    masked_prompts: int = 0
    """Confirmed but for the conversation in them, whose hash a bundle withholds once a value is masked."""
    unconfirmed_prompts: int = 0
    """Written by another version of the renderer, and not what this one gives."""
    renderers: set[int] = set()
    """The versions that wrote those."""
    masked: bool = False
    """Tokens stood in for sensitive values, so what depends on those values may differ."""
    difference: Difference | None = None

    @property
    def confirmed(self) -> bool:
        return not (self.difference or self.unconfirmed_prompts)


class _Diverged(Exception):
    """Its arguments are what differs, the recorded value and the derived one."""


def replay(recording: Recording) -> Replayed:
    return _Replay(recording).run()


def prompt_at(recording: Recording, sequence: int) -> Prompt:
    """The prompt of the model call that has this place in the journal. Nothing in it is masked."""
    again = _Replay(recording, until=sequence)
    difference = again.run().difference
    if again.prompt is None:
        cause = f"replay differs at entry {difference.sequence}" if difference else "it is no model call"
        raise NotFound(f"The prompt of entry {sequence} cannot be derived: {cause}.")
    return again.prompt


class _Replay:
    def __init__(self, recording: Recording, until: int | None = None) -> None:
        self._recording, self._events, self._until = recording, recording.events, until
        self.prompt: Prompt | None = None
        """That of the entry `until`."""
        self._result = Replayed(conversation=recording.start.conversation, masked=recording.masked)
        self._run = InMemoryConversation(recording.start, recording.events[0].at)

    def run(self) -> Replayed:
        result = self._result
        try:
            while self.prompt is None and self._confirm():
                self._step(self._events[result.events])
        except _Diverged as diverged:
            self._report(*diverged.args)
        except versions.TooNew as error:
            self._report(str(error))
        except (LookupError, TypeError, AttributeError, ValueError, msgspec.ValidationError):
            self._report("This entry does not fit the conversation so far, or its release.")
        return result

    def _report(self, what: str, recorded: Any = None, derived: Any = None) -> None:
        at, hide = min(self._result.events, len(self._events) - 1), self._recording.hide
        self._result.difference = Difference(
            sequence=self._recording.sequences[at],
            kind=self._events[at].kind,
            what=what,
            recorded=hide(recorded),
            derived=hide(derived),
        )

    def _confirm(self) -> bool:
        """Compare the latest step's events. False at the journal's end, which is always the end of a step."""
        result = self._result
        for derived in self._run.events[result.events :]:
            if result.events == len(self._events):
                raise _Diverged(
                    f"The journal ends here, but {derived.kind} should follow.", None, derived.body
                )
            recorded = self._events[result.events]
            if recorded.kind != derived.kind:
                raise _Diverged(f"Replay gives {derived.kind} instead.", recorded.body, derived.body)
            if (before := _compared(recorded)) != (after := _compared(derived)):
                shown = _differences(self._recording.hide(before), self._recording.hide(after))
                path, *values = next(shown, ("a masked value", None, None))
                raise _Diverged(f"It differs in {path}.", *values)
            result.events += 1
            result.turns += derived.kind == EventKind.TURN
            result.replies += derived.kind == EventKind.REPLY
            result.tool_calls += derived.kind == EventKind.TOOL_CALLED
        return result.events < len(self._events)

    def _step(self, event: JournalEvent) -> None:
        """Take the step that records this event first. That event holds the step's input, and has its time."""
        run, waiting, body = self._run, self._run.waiting, body_of(event)
        run.now = event.at
        if isinstance(body, events.WorkflowLost):
            run.lose(int(body.workflow.rpartition("/")[2]), body.workflow)
        elif isinstance(waiting, Invoke) or (isinstance(waiting, Return) and run.callers):
            self._arrive_early(self._result.events)
            run.hand_over()
        elif isinstance(body, Upgrade) and isinstance(waiting, Idle | CallModel):
            run.give(body)
        elif isinstance(body, Failed):
            if request := self._dropped_next().request:
                run.arrive(request)
            run.give(body)
        # A root that has closed still answers the requests that were in its inbox.
        elif isinstance(waiting, Idle | Return):
            if isinstance(body, Turn | Command):
                run.arrive(body)
            run.give(Wake())
            if len(run.events) == self._result.events:
                raise _Diverged(
                    "Nothing causes this: the conversation is at rest, and no timer is due.", event.body
                )
        elif isinstance(body, Command):
            run.give(Preempted(command=body, late=self._dropped_next().late))
        else:
            if isinstance(body, events.ToolAnswered):
                self._arrive_early(self._result.events + 1)
            run.give(self._result_of(waiting, body))

    def _arrive_early(self, index: int) -> None:
        """If a takeover or close comes next, it may already have been in the inbox, and kept this step silent."""
        rest = (body_of(self._events[at]) for at in range(index, len(self._events)))
        body = next((body for body in rest if not isinstance(body, Wait | events.WaitCancelled)), None)
        if isinstance(body, Command) and body.preempts:
            self._run.arrive(body)

    def _dropped_next(self) -> events.Dropped:
        """What the event after this one says was dropped, if anything."""
        after = self._result.events + 1
        body = body_of(self._events[after]) if after < len(self._events) else None
        return body if isinstance(body, events.Dropped) else events.Dropped()

    def _result_of(self, effect: CallModel | CallTool | RunFlow | RunHandlers, body: Record | None) -> Input:
        match effect, body:
            case CallModel(), events.ModelCalled(call=call):
                self._check_prompt(effect, call.prompt)
                return interpret(self._release, effect, call)
            case CallModel(), events.TranscriptSummarised(result=summary):
                return summary
            case CallTool(), events.ToolAnswered(result=result):
                return result
            case RunFlow(), events.FlowAdvanced(result=recorded):
                if isinstance(advanced := steer(self._release, effect, recorded.heard), NluRequest):
                    raise _Diverged("The flow asks what a text means, and no answer is recorded.")
                return advanced
            case RunHandlers(), _:
                return react(self._release, effect)
        raise _Diverged(f"The conversation waits for {_NEEDS[type(effect)]} here.", plain(body))

    @property
    def _release(self) -> Release:
        return self._recording.releases[self._run.state.session.release]

    def _check_prompt(self, effect: CallModel, recorded: PromptRecord) -> None:
        result, unconfirmed = self._result, self._result.unconfirmed_prompts
        prompt, derived = prompt_for(self._release, effect, recorded.examples or Selection())
        if derived.blocks == recorded.blocks:
            result.prompts += 1
        elif recorded.blocks == (*derived.blocks[:-1], HIDDEN_HASH):
            result.masked_prompts += 1
        elif recorded.renderer != derived.renderer:
            result.unconfirmed_prompts += 1
            result.renderers.add(recorded.renderer)
        else:
            then, now = (dict(zip(_BLOCKS, record.blocks, strict=False)) for record in (recorded, derived))
            block, before, after = next(_differences(then, now))
            raise _Diverged(f"The prompt differs in its {block}, by hash.", before, after)
        if self._recording.sequences[result.events] == self._until:
            if result.unconfirmed_prompts > unconfirmed:
                raise NotFound(
                    f"Version {recorded.renderer} of the prompt renderer wrote entry {self._until}."
                )
            self.prompt = prompt


def _compared(event: JournalEvent) -> dict[str, Any]:
    return {"actor": event.actor, "time": round(event.at * 1000), "body": plain(event.body)}


def _differences(before: Any, after: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    if before == after:
        return
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(before.get(key), after.get(key), f"{path}.{key}".lstrip("."))
    else:
        yield path, before, after
