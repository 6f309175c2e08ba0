"""Derives a conversation again from what came into it, and holds every fact against the journal.

Requests, times, model answers, chosen examples, what flows heard and tool results are taken as recorded.
All else is worked out anew, from the stored release.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from playcall.audit.replay.recording import Recording, plain
from playcall.playbooks.errors import NotFound
from playcall.playbooks.facts import Fact, Kind
from playcall.playbooks.flows.effects import Advance, React
from playcall.playbooks.flows.handlers import react
from playcall.playbooks.flows.records import Heard, Understand
from playcall.playbooks.flows.steering import steer
from playcall.playbooks.interpret import interpret
from playcall.playbooks.machine.effects import (
    Broke,
    CallTool,
    Condensed,
    Idle,
    Input,
    Invoke,
    ModelCall,
    Return,
    Seized,
    Think,
    ToolResult,
    Wake,
)
from playcall.playbooks.machine.memory import Run
from playcall.playbooks.machine.requests import Command, Turn
from playcall.playbooks.masking import HIDDEN_HASH
from playcall.playbooks.messages import Prompt, Record
from playcall.playbooks.prompt import RENDERER
from playcall.playbooks.release import Release
from playcall.playbooks.selection import Selection
from playcall.playbooks.thinking import prompt_for

_BLOCKS = ("functions", "instructions", "examples", "conversation")
_NEEDS = {
    Think: "a model's answer",
    CallTool: "a tool's result",
    Advance: "a step of a flow",
    React: "a run of its handlers",
}


class Difference(Record, frozen=True, kw_only=True):
    sequence: int
    """The journal entry at which replay and record part."""
    kind: str
    what: str
    recorded: Any = None
    derived: Any = None


class Replayed(msgspec.Struct, kw_only=True):
    """The counts are of what was confirmed."""

    conversation: str
    facts: int = 0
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


class _Parted(Exception):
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
        self._recording, self._facts, self._until = recording, recording.facts, until
        self.prompt: Prompt | None = None
        """That of the entry `until`."""
        self._result = Replayed(conversation=recording.start.conversation, masked=recording.masked)
        self._run = Run(recording.start, recording.facts[0].at)

    def run(self) -> Replayed:
        result = self._result
        try:
            while self.prompt is None and self._confirm():
                self._step(self._facts[result.facts])
        except _Parted as parted:
            self._part(*parted.args)
        except (LookupError, TypeError, AttributeError, ValueError, msgspec.ValidationError):
            self._part("This entry does not fit the conversation so far, or its release.")
        return result

    def _part(self, what: str, recorded: Any = None, derived: Any = None) -> None:
        at, hide = min(self._result.facts, len(self._facts) - 1), self._recording.hide
        self._result.difference = Difference(
            sequence=self._recording.sequences[at],
            kind=self._facts[at].kind,
            what=what,
            recorded=hide(recorded),
            derived=hide(derived),
        )

    def _confirm(self) -> bool:
        """Compare the latest step's facts. False at the journal's end, which is always the end of a step."""
        result = self._result
        for derived in self._run.facts[result.facts :]:
            if result.facts == len(self._facts):
                raise _Parted(f"The journal ends here, but {derived.kind} should follow.", None, derived.body)
            recorded = self._facts[result.facts]
            if recorded.kind != derived.kind:
                raise _Parted(f"Replay gives {derived.kind} instead.", recorded.body, derived.body)
            if (before := _compared(recorded)) != (after := _compared(derived)):
                shown = _differences(self._recording.hide(before), self._recording.hide(after))
                path, *values = next(shown, ("a masked value", None, None))
                raise _Parted(f"It differs in {path}.", *values)
            result.facts += 1
            result.turns += derived.kind == Kind.TURN
            result.replies += derived.kind == Kind.REPLY
            result.tool_calls += derived.kind == Kind.TOOL_CALLED
        return result.facts < len(self._facts)

    def _step(self, fact: Fact) -> None:
        """`fact` is the next one in the journal. A step's first fact is its input, and has its time."""
        run, waiting = self._run, self._run.waiting
        run.now = fact.at
        if fact.kind == Kind.LOST:
            workflow = fact.body["workflow"]
            run.lose(int(workflow.rpartition("/")[2]), workflow)
        elif isinstance(waiting, Invoke) or (isinstance(waiting, Return) and run.callers):
            self._overhear(self._result.facts)
            run.hand_over()
        elif fact.kind == Kind.BROKE:
            self._break(msgspec.convert(fact.body, Broke))
        # A root that has closed still answers the requests that were in its inbox.
        elif isinstance(waiting, Idle | Return):
            self._wake(fact)
        else:
            if fact.kind == Kind.TOOL_ANSWERED:
                self._overhear(self._result.facts + 1)
            run.give(self._seized(fact) if fact.kind == Kind.COMMAND else self._answer(waiting, fact))

    def _overhear(self, index: int) -> None:
        """A takeover or close that comes next may have been heard already, and have kept this step silent."""
        rest = (self._facts[at] for at in range(index, len(self._facts)))
        fact = next(
            (fact for fact in rest if fact.kind not in (Kind.ERRAND_SET, Kind.ERRAND_CANCELLED)), None
        )
        if fact and fact.kind == Kind.COMMAND and (command := msgspec.convert(fact.body, Command)).seizes:
            self._run.arrive(command)

    def _wake(self, fact: Fact) -> None:
        run = self._run
        if fact.kind in (Kind.TURN, Kind.COMMAND):
            run.arrive(msgspec.convert(fact.body, Turn | Command))
        run.give(Wake())
        if len(run.facts) == self._result.facts:
            raise _Parted("Nothing causes this: the conversation is at rest, and no timer is due.", fact.body)

    def _break(self, broke: Broke) -> None:
        if request := self._following(Kind.DROPPED).get("request"):
            self._run.arrive(msgspec.convert(request, Turn | Command))
        self._run.give(broke)

    def _following(self, kind: Kind) -> dict[str, Any]:
        """The body of the fact after the next one, if it is of this kind."""
        after = self._result.facts + 1
        return next((fact.body for fact in self._facts[after : after + 1] if fact.kind == kind), {})

    def _seized(self, fact: Fact) -> Seized:
        late = self._following(Kind.DROPPED).get("late")
        return Seized(
            command=msgspec.convert(fact.body, Command), late=msgspec.convert(late, ModelCall | None)
        )

    def _answer(self, effect: Think | CallTool | Advance | React, fact: Fact) -> Input:
        match effect, fact.kind:
            case Think(), Kind.MODEL:
                return self._thought(effect, msgspec.convert(fact.body["call"], ModelCall))
            case Think(), Kind.CONDENSED:
                return msgspec.convert(fact.body["result"], Condensed)
            case CallTool(), Kind.TOOL_ANSWERED:
                return msgspec.convert(fact.body["result"], ToolResult)
            case Advance(), Kind.FLOW:
                heard = msgspec.convert(fact.body["result"].get("heard", ()), tuple[Heard, ...])
                if isinstance(advanced := steer(self._release, effect, heard), Understand):
                    raise _Parted("The flow asks what a text means, and no answer is recorded.")
                return advanced
            case React(), _:
                return react(self._release, effect)
        raise _Parted(f"The conversation waits for {_NEEDS[type(effect)]} here.", fact.body)

    @property
    def _release(self) -> Release:
        return self._recording.releases[self._run.baton.session.release]

    def _thought(self, think: Think, call: ModelCall) -> Input:
        result, recorded, unconfirmed = self._result, call.prompt, self._result.unconfirmed_prompts
        prompt, derived = prompt_for(self._release, think, recorded.examples or Selection())
        if derived.blocks == recorded.blocks:
            result.prompts += 1
        elif recorded.blocks == (*derived.blocks[:-1], HIDDEN_HASH):
            result.masked_prompts += 1
        elif recorded.renderer != RENDERER:
            result.unconfirmed_prompts += 1
            result.renderers.add(recorded.renderer)
        else:
            then, now = (dict(zip(_BLOCKS, record.blocks, strict=False)) for record in (recorded, derived))
            block, before, after = next(_differences(then, now))
            raise _Parted(f"The prompt differs in its {block}, by hash.", before, after)
        if self._recording.sequences[result.facts] == self._until:
            if result.unconfirmed_prompts > unconfirmed:
                raise NotFound(
                    f"Version {recorded.renderer} of the prompt renderer wrote entry {self._until}."
                )
            self.prompt = prompt
        return interpret(self._release, think, call)


def _compared(fact: Fact) -> dict[str, Any]:
    return {"actor": fact.actor, "time": round(fact.at * 1000), "body": plain(fact.body)}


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
