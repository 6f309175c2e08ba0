"""Carries an example on: the model is shown its actions so far, as a conversation, and its next steps are added."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from playcall.core.errors import BadInput, NotFound, Unavailable
from playcall.core.session import Session
from playcall.engine.records.effects import CallModel, CallTool, Failed, ModelResult, ToolResult
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import Invocation
from playcall.gateway.service import new_id
from playcall.gateway.studio.on_worker import on_worker
from playcall.gateway.studio.studio import Studio, staged_draft
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.example import Example, ExampleAction
from playcall.playbooks.moves import CancelWait, EntryPoint, Finish, Move, Reject, RunChild, SetWait, UseTool
from playcall.playbooks.prompt import action_messages
from playcall.store import releases

MAX_STEPS = 8


@dataclass
class Continuation:
    actions: list[ExampleAction] = field(default_factory=list)
    ending: Finish | None = None
    note: str = ""
    """What the author has to do before it can go on."""

    def add(self, **action: Any) -> None:
        self.actions.append(ExampleAction.model_validate(action))


class Examples(Studio):
    async def carry_on(self, playbook: str, example: Example, position: int | None = None) -> Continuation:
        """Reads really run; a write never does. The saved example at `position` is kept out of the prompt."""
        draft = await staged_draft(self._backend, self._folder)
        if playbook not in draft.playbooks:
            raise NotFound(f"The draft has no playbook named {playbook}.")
        if not example.actions and not example.input_summary:
            raise BadInput("Type what the user says, or give the example an input summary.")
        release, rules = draft, rules_of(draft)
        if position is not None and 0 <= position < len(draft.playbooks[playbook].examples):
            release = draft.holding_out(playbook, position)
        await self._store.write(releases.save, release)
        session = Session(
            conversation=new_id(),
            release=draft.id,
            language=rules.language if example.language in ("", "any") else example.language,
            parameters=rules.defaults | example.inputs,
            trusted=rules.trusted,
        )
        entry = EntryPoint(name=playbook, summary=example.input_summary, inputs=example.inputs)
        first = next((action.user for action in example.actions if action.user), "")
        result = Continuation()
        for _ in range(MAX_STEPS):
            transcript = action_messages(release, playbook, [*example.actions, *result.actions])
            frame = Invocation(entry=entry, transcript=transcript, first_message=first)
            thought = await self._think(
                CallModel(session=replace(session, release=release.id), turn="", frame=frame)
            )
            if text := (thought.call.answer.message.text if thought.text is None else thought.text).strip():
                result.add(agent=text)
            for move in thought.moves:
                if not await self._make(move, session, result):
                    return result
            if not thought.moves:
                return result
        result.note = f"The model was stopped after {MAX_STEPS} steps."
        return result

    async def _think(self, think: CallModel) -> ModelResult:
        thought = await on_worker(self._backend, self.principal.actor, think)
        if isinstance(thought, Failed):
            raise Unavailable(thought.reason)
        if not isinstance(thought, ModelResult):
            raise BadInput("The example is too long for the agent's token budget.")
        return thought

    async def _make(self, move: Move, session: Session, result: Continuation) -> bool:
        """False where the model cannot go on by itself."""
        match move:
            case UseTool():
                use = {"name": move.tool, "action": move.action, "input": move.arguments}
                if move.write or move.client:
                    result.add(tool=use)
                    result.note = f"{move.action} was not run. Fill in its output, then generate again."
                    return False
                call = CallTool(session=session, turn="", key=new_id(), use=move)
                answer = await on_worker(self._backend, self.principal.actor, call)
                assert isinstance(answer, ToolResult), "a read gives nothing else"
                result.add(tool=use | {"output": answer.output})
            case RunChild(entry=entry):
                _add_run(result, entry)
                result.note = f"Fill in what {entry.name} returns, then generate again."
            case Finish(jump=EntryPoint() as entry):
                _add_run(result, entry, state=State.PENDING)
            case Finish():
                result.ending = move
            case SetWait():
                result.add(**{"wait" if move.awaits_event else "schedule": move.name})
            case CancelWait():
                result.add(cancel=move.name)
            case Reject():
                result.note = f"The model's call was refused. {move.problem}"
        return isinstance(move, UseTool | SetWait | CancelWait)


def _add_run(result: Continuation, entry: EntryPoint, state: State = State.OK) -> None:
    summary = {"input_summary": entry.summary} if entry.kind == "playbook" else {}
    result.add(**{entry.kind: {"name": entry.name, "inputs": entry.inputs, "state": state} | summary})
