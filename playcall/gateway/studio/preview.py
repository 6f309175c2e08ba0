"""Previews: conversations with the draft, which run on the engine's state machine but in memory.

Between requests the caller holds the whole state. So a preview is never stored, reaches no queue, webhook or
figure, and can go on at any gateway. It stops before each write, until the author has decided on it.
"""

import asyncio
import base64
import time
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Literal

import msgspec

from playcall.audit.replay.exact import prompt_at
from playcall.audit.replay.recording import Recording, plain
from playcall.audit.scenarios import saving
from playcall.core.errors import BadInput, Conflict, NotFound
from playcall.core.journal import JournalEvent
from playcall.core.model_messages import Prompt
from playcall.core.records import Record
from playcall.engine.companion.calls import guarded
from playcall.engine.events import ModelCalled, body_of
from playcall.engine.in_memory import InMemoryConversation, Work
from playcall.engine.machine.step import Position
from playcall.engine.records.effects import CallTool, Idle, Input, Return, ToolResult
from playcall.engine.records.requests import Turn
from playcall.gateway.service import Backend, check_id, new_id
from playcall.gateway.studio.on_worker import on_worker, own_name
from playcall.gateway.studio.studio import Studio, staged_draft
from playcall.gateway.validation import MAX_TURN_BYTES, validate_json, validate_parameters, validate_shape
from playcall.playbooks.release import Release
from playcall.playbooks.selection import ExampleOutcome
from playcall.simulation.in_memory_runner import InMemoryRunner, begin
from playcall.store.live import LiveEvent

MAX_STATE_BYTES = 32 * 2**20


class Decision(Record, frozen=True, kw_only=True):
    """The author's decision on the write that a preview has stopped at."""

    send: bool = False
    """Really send it. Otherwise the playbook is told that it gave `output`, or failed with `error`."""
    output: Any = None
    error: str = ""


Move = Turn | Decision | Literal["wait"]
"""`wait` lets time pass, up to the next timer."""


class _State(Record, frozen=True, kw_only=True):
    now: float
    ahead: float = 0
    """Seconds that have been skipped."""
    events: list[JournalEvent]
    position: Position
    callers: list[Position]
    idle: Idle | None = None
    write: CallTool | None = None
    end: Return | None = None


class _AtWrite(Exception):
    """Stops the run until the author has decided on a write."""


class Previews(Studio):
    async def play(self, state: str | None, move: Move) -> AsyncIterator[LiveEvent]:
        """Gives tokens and journal events as they come, and last the new `state`. None starts a preview."""
        if state is None:
            conversation = begin(new_id(), await staged_draft(self._backend, self._folder), time.time())
            runner = _PreviewRunner(self._backend, self.principal.actor, conversation)
        else:
            known = _unpacked(state)
            runner = _PreviewRunner(self._backend, self.principal.actor, _Resumed(known), len(known.events))
            runner.ahead = known.ahead
        session, waiting = runner.conversation.state.session, runner.conversation.waiting
        if isinstance(move, Turn):
            release = await self._backend.releases.get(session.release)
            validate_shape(move)
            validate_parameters(move, release)
            if move.playbook and move.playbook not in release.playbooks:
                raise BadInput(f"The draft has no playbook named {move.playbook}.")
        if isinstance(move, Decision) and move.send and isinstance(waiting, CallTool):
            _validate_write(await staged_draft(self._backend, self._folder), waiting)
        with self._store.live.listen(own_name(session.conversation), runner.live.put_nowait):
            playing = asyncio.create_task(runner.play(move))
            playing.add_done_callback(lambda _: runner.live.put_nowait(LiveEvent(type="played")))
            try:
                while (event := await runner.live.get()).type != "played":
                    yield event
                yield playing.result()
            finally:
                playing.cancel()

    async def prompt(self, state: str, index: int) -> tuple[Prompt, list[ExampleOutcome]]:
        """The exact prompt of the model call that is event `index`, and why each example is in it or not."""
        recording = await self._recording(state)
        body = body_of(recording.events[index]) if 0 <= index < len(recording.events) else None
        if not isinstance(body, ModelCalled):
            raise NotFound("That step of the preview is no model call.")
        selection, (release,) = body.call.prompt.examples, recording.releases.values()
        names = {each.invocation: each.entry.name for each in saving.invocations(recording)}
        verdicts = selection.expand(release.playbooks[names[body.invocation]].examples) if selection else []
        return await asyncio.to_thread(prompt_at, recording, index), verdicts

    async def as_file(
        self, state: str, kind: Literal["example", "test"], name: str, invocation: int | None
    ) -> saving.Draft:
        """What saving an invocation, or for a test the whole preview, would write."""
        draft = saving.draft_example if kind == "example" else saving.draft_scenario
        return await asyncio.to_thread(draft, await self._recording(state), name, invocation)

    async def _recording(self, state: str) -> Recording:
        known = _unpacked(state)
        release = await self._backend.releases.get(check_id("release", known.position.state.session.release))
        return Recording(known.events, list(range(len(known.events))), {release.id: release})


class _Resumed(InMemoryConversation):
    def __init__(self, state: _State) -> None:
        self.now, self.events = state.now, state.events
        self.position, self.callers = state.position, state.callers
        self.waiting = state.write or state.end or state.idle or Idle()


class _PreviewRunner(InMemoryRunner):
    """Serves one request of a preview. A worker gives the model's answers and the tools' results."""

    def __init__(self, backend: Backend, actor: str, run: InMemoryConversation, seen: int = 0) -> None:
        super().__init__(run, seen)
        self._backend, self._actor, self.ahead = backend, actor, 0.0
        self.live = asyncio.Queue[LiveEvent]()

    async def play(self, move: Move) -> LiveEvent:
        waiting = self.conversation.waiting
        with suppress(_AtWrite):
            match move, waiting:
                case Decision(send=True), CallTool() as write:
                    self.conversation.give(await self.decide(write))
                case Decision(output=output, error=error), CallTool():
                    validate_json("output", (output, error), MAX_TURN_BYTES)
                    result = ToolResult(status="error" if error else "ok", output=error or output)
                    self.conversation.give(result)
                case Decision(), _:
                    raise Conflict("No write waits for a decision.")
                case _, CallTool():
                    raise Conflict("Decide on the write first.")
                case "wait", Idle(until=float(until)):
                    self.ahead = max(self.ahead, until - time.time() + 0.001)
            await self.wait(self._now())
            if isinstance(move, Turn):
                await self.send(move)
        self._show_events()
        return self._state_event()

    async def decide(self, effect: Work) -> Input:
        self._show_events()
        result = await on_worker(self._backend, self._actor, effect)
        self.conversation.now = self._now()
        return result

    async def call_tool(self, call: CallTool) -> Input:
        release = await self._backend.releases.get(call.session.release)
        action = release.action(call.use.tool, call.use.action)
        if call.use.write or (action and action.effect == "write"):
            raise _AtWrite
        return await self.decide(call)

    def _now(self) -> float:
        return max(self.conversation.now, time.time() + self.ahead)

    def _show_events(self) -> None:
        events = self.new_events()
        for index, event in enumerate(events, len(self.conversation.events) - len(events)):
            self.live.put_nowait(LiveEvent(type="journal_event", data=plain(event) | {"index": index}))

    def _state_event(self) -> LiveEvent:
        run, waiting = self.conversation, self.conversation.waiting
        state = _State(
            now=run.now,
            ahead=self.ahead,
            events=run.events,
            position=run.position,
            callers=run.callers,
            idle=waiting if isinstance(waiting, Idle) else None,
            write=waiting if isinstance(waiting, CallTool) else None,
            end=waiting if isinstance(waiting, Return) else None,
        )
        data = {
            "state": base64.b64encode(zlib.compress(msgspec.json.encode(state))).decode(),
            "release": run.state.session.release,
            "parameters": run.state.session.parameters,
            "write": state.write and state.write.use,
            "function": run.client_use,
            "timer_in": state.idle and state.idle.until and state.idle.until - run.now,
            "ended": run.ended,
        }
        return LiveEvent(type="state", data=plain(data))


def _validate_write(draft: Release, call: CallTool) -> None:
    """The state comes from the caller, so the guards are decided afresh."""
    given, action = call.use, draft.actions.get(call.use.tool, {}).get(call.use.action)
    use = guarded(draft, action, given.arguments, call.session) if action else None
    if use is None or use.approval is not None or (use.write, use.once) != (given.write, given.once):
        raise BadInput("The draft's guards do not let this write be sent. Start a new preview.")


def _unpacked(state: str) -> _State:
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(state), MAX_STATE_BYTES)
        return msgspec.json.decode(data, type=_State)
    except (ValueError, zlib.error, msgspec.DecodeError):
        raise BadInput("This preview cannot be carried on. Start a new one.") from None
