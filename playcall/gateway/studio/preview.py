"""Previews: conversations with the draft, which run on the engine's state machine but in memory.

Between requests the caller holds the whole state. So a preview is never stored, reaches no queue, webhook or
figure, and can go on at any gateway. It stops before each write, until the author has decided on it.
"""

import asyncio
import base64
import time
import zlib
from collections.abc import AsyncIterator, Callable
from typing import Any, Literal

import msgspec

from playcall.audit.replay.exact import prompt_at
from playcall.audit.replay.recording import Recording, plain
from playcall.audit.scenarios import saving
from playcall.core.errors import BadInput, Conflict, NotFound
from playcall.core.journal import EventKind, JournalEvent
from playcall.core.model_messages import Prompt
from playcall.core.records import Record
from playcall.engine.companion.calls import guarded
from playcall.engine.in_memory import InMemoryConversation, Work
from playcall.engine.machine.step import Position
from playcall.engine.records.effects import CallTool, Idle, Input, ModelCall, Return, ToolResult
from playcall.engine.records.requests import Turn
from playcall.gateway.service import Backend, check_id, new_id
from playcall.gateway.studio.on_worker import on_worker, own_name
from playcall.gateway.studio.studio import Studio, staged_draft
from playcall.gateway.validation import MAX_TURN_BYTES, validate_json, validate_parameters, validate_shape
from playcall.playbooks.release import Action, Release
from playcall.playbooks.selection import Verdict
from playcall.simulation.guarding import refusal
from playcall.store.live import LiveEvent
from playcall.store.releases import start_of

MAX_STATE_BYTES = 32 * 2**20


class Decision(Record, frozen=True, kw_only=True):
    """On the write that a preview has stopped at."""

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
    pass


class Previews(Studio):
    async def play(self, state: str | None, move: Move) -> AsyncIterator[LiveEvent]:
        """Gives tokens and each new `fact` as they come, and last the new `state`. None starts a preview."""
        if state is None:
            run = InMemoryConversation(
                start_of(new_id(), await staged_draft(self._backend, self._folder)), time.time()
            )
            ahead, shown = 0.0, 0
        else:
            known = _unpacked(state)
            run, ahead, shown = _Resumed(known), known.ahead, len(known.events)
        if isinstance(move, Turn):
            release = await self._backend.releases.get(run.state.session.release)
            validate_shape(move)
            validate_parameters(move, release)
            if move.playbook and move.playbook not in release.playbooks:
                raise BadInput(f"The draft has no playbook named {move.playbook}.")
        if isinstance(move, Decision) and move.send and isinstance(run.waiting, CallTool):
            _validate_write(await staged_draft(self._backend, self._folder), run.waiting)
        events: asyncio.Queue[LiveEvent] = asyncio.Queue()
        player = _Player(self._backend, self.principal.actor, run, ahead, shown, events.put_nowait)
        with self._store.live.listen(own_name(run.state.session.conversation), events.put_nowait):
            playing = asyncio.create_task(player.play(move))
            playing.add_done_callback(lambda _: events.put_nowait(LiveEvent(type="played")))
            try:
                while (event := await events.get()).type != "played":
                    yield event
                yield playing.result()
            finally:
                playing.cancel()

    async def prompt(self, state: str, index: int) -> tuple[Prompt, list[Verdict]]:
        """The exact prompt of the model call that is the fact `index`, and the fate of each example."""
        recording = await self._recording(state)
        if not (0 <= index < len(recording.events) and recording.events[index].kind == EventKind.MODEL):
            raise NotFound("That step of the preview is no model call.")
        body, (release,) = recording.events[index].body, recording.releases.values()
        names = {each.invocation: each.entry.name for each in saving.invocations(recording)}
        selection = msgspec.convert(body["call"], ModelCall).prompt.examples
        examples = release.playbooks[names[body["invocation"]]].examples
        prompt = await asyncio.to_thread(prompt_at, recording, index)
        return prompt, selection.expand(examples) if selection else []

    async def as_file(
        self, state: str, kind: Literal["example", "test"], name: str, invocation: int | None
    ) -> saving.SavedDraft:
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


class _Player:
    """The world of one request's run."""

    def __init__(
        self,
        backend: Backend,
        actor: str,
        run: InMemoryConversation,
        ahead: float,
        shown: int,
        show: Callable[[LiveEvent], None],
    ) -> None:
        self._backend, self._actor, self._run = backend, actor, run
        self._ahead, self._shown, self._show = ahead, shown, show

    async def play(self, move: Move) -> LiveEvent:
        run, waiting = self._run, self._run.waiting
        if isinstance(waiting, CallTool) != isinstance(move, Decision):
            raise Conflict(
                "No write waits for a decision."
                if isinstance(move, Decision)
                else "Decide on the write first."
            )
        if move == "wait" and isinstance(waiting, Idle) and waiting.until:
            self._ahead = max(self._ahead, waiting.until - time.time() + 0.001)
        try:
            if isinstance(move, Decision) and isinstance(waiting, CallTool):
                run.give(await self._decided(waiting, move))
            await run.wait(self._now(), self)
            if isinstance(move, Turn):
                await run.send(move, self)
        except _AtWrite:
            pass
        self._show_events()
        return self._standing()

    async def answer(self, effect: Work) -> Input:
        self._show_events()
        if isinstance(effect, CallTool):
            if refused := refusal(effect, self._run.events):
                return refused
            if effect.use.client:
                return ToolResult()
            action = _action(await self._backend.releases.get(effect.session.release), effect)
            if effect.use.write or (action and action.effect == "write"):
                raise _AtWrite
        return await self._on_worker(effect)

    async def _decided(self, write: CallTool, decision: Decision) -> Input:
        if decision.send:
            return await self._on_worker(write)
        validate_json("output", (decision.output, decision.error), MAX_TURN_BYTES)
        return (
            ToolResult(status="error", output=decision.error)
            if decision.error
            else ToolResult(output=decision.output)
        )

    async def _on_worker(self, effect: Work) -> Input:
        result = await on_worker(self._backend, self._actor, effect)
        self._run.now = self._now()
        return result

    def _now(self) -> float:
        return max(self._run.now, time.time() + self._ahead)

    def _show_events(self) -> None:
        for index, event in enumerate(self._run.events[self._shown :], self._shown):
            self._show(LiveEvent(type="fact", data=plain(event) | {"index": index}))
        self._shown = len(self._run.events)

    def _standing(self) -> LiveEvent:
        run, waiting = self._run, self._run.waiting
        state = _State(
            now=run.now,
            ahead=self._ahead,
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


def _action(release: Release, call: CallTool) -> Action | None:
    return release.actions.get(call.use.tool, {}).get(call.use.action)


def _validate_write(draft: Release, call: CallTool) -> None:
    """The state comes from the caller, so what it says of the guards counts for nothing."""
    held, action = call.use, _action(draft, call)
    use = guarded(draft, action, held.arguments, call.session) if action else None
    if use is None or use.approval is not None or (use.write, use.once) != (held.write, held.once):
        raise BadInput("The draft's guards do not let this write be sent. Start a new preview.")


def _unpacked(state: str) -> _State:
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(state), MAX_STATE_BYTES)
        return msgspec.json.decode(data, type=_State)
    except (ValueError, zlib.error, msgspec.DecodeError):
        raise BadInput("This preview cannot be carried on. Start a new one.") from None
