"""Carries out the state machine's effects for a conversation that runs in memory.

A subclass says where model answers and tool results come from: a recording, a scenario's mocks, or a worker.
"""

from abc import ABC, abstractmethod
from typing import Any

from msgspec.structs import replace

from playcall.core.journal import JournalEvent
from playcall.engine.in_memory import InMemoryConversation, Work
from playcall.engine.records.effects import CallModel, CallTool, Input, ModelResult, ToolResult
from playcall.engine.records.flow_effects import RunFlow, RunHandlers
from playcall.engine.records.requests import ClientResult, Request
from playcall.playbooks.moves import UseTool
from playcall.playbooks.release import Release
from playcall.store.releases import start_of
from playcall.store.writes.guards import refusal_in_memory

Decide = CallModel | RunFlow | RunHandlers
"""The effects that ask what the bot does next."""


class InMemoryRunner(ABC):
    def __init__(self, conversation: InMemoryConversation, seen: int = 0) -> None:
        self.conversation, self._seen = conversation, seen

    @abstractmethod
    async def decide(self, effect: Decide) -> Input:
        """The answer of the model, a flow or a playbook's handlers. To stop the run, raise."""

    @abstractmethod
    async def call_tool(self, call: CallTool) -> Input:
        """The result of a call that its guards allow. A client's function never comes here."""

    def refusal(self, call: CallTool) -> ToolResult | None:
        """The result of a call that the `grounded` or `once_per` guard refuses."""
        why = refusal_in_memory(call, self.conversation.events)
        return ToolResult(status="error", output=why) if why else None

    async def answer(self, effect: Work) -> Input:
        if not isinstance(effect, CallTool):
            return await self.decide(effect)
        # A client's function is only cleared here. Its result comes in a later turn.
        return self.refusal(effect) or (ToolResult() if effect.use.client else await self.call_tool(effect))

    def new_events(self) -> list[JournalEvent]:
        """The events that have been recorded since the last call."""
        events, self._seen = self.conversation.events[self._seen :], len(self.conversation.events)
        return events

    async def send(self, request: Request) -> None:
        await self.conversation.send(request, self)

    async def wait(self, until: float) -> None:
        await self.conversation.wait(until, self)


def begin(id: str, release: Release, now: float, **rules: Any) -> InMemoryConversation:
    """A new conversation on the latest engine version, with any changes to the release's `Rules`."""
    start = start_of(id, release)
    return InMemoryConversation(replace(start, rules=replace(start.rules, **rules)), now)


def from_client(result: ToolResult) -> ClientResult:
    """The result as the client of a function tool would send it."""
    return ClientResult(output=result.output) if result.status == "ok" else ClientResult(error=result.output)


def unguarded(result: ModelResult, **changes: Any) -> ModelResult:
    """An example shows the model's side alone, without the questions and approvals that guards add."""
    changes |= {"question": None, "approval": None, "grounded": (), "once": ""}
    moves = (replace(move, **changes) if isinstance(move, UseTool) else move for move in result.moves)
    return replace(result, moves=tuple(moves))
