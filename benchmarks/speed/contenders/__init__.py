"""What is compared. Each module has `running(address, folder, **options)`, which yields an `Entrant`."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol


class Entrant(Protocol):
    async def send(self, conversation: str, text: str) -> str:
        """One turn, which starts the conversation if need be."""

    async def history(self, conversation: str) -> int:
        """A count of stored bytes that grows by what the conversation adds."""

    async def end(self, conversation: str) -> None: ...


class Terminated(Exception):
    """Temporal ended the conversation, for the size of its history."""


@dataclass(frozen=True)
class Contender:
    title: str
    kind: Literal["playcall", "defaults", "tuned", "other", "baseline"]
    """`defaults` and `tuned` are the peers on Temporal."""
    module: str
    options: dict[str, Any] = field(default_factory=dict)


CONTENDERS = {
    "playcall": Contender("Playcall, Python client", "playcall", "playcall"),
    "playcall-http": Contender("Playcall, HTTP", "playcall", "playcall", {"http": True}),
    "openai": Contender("OpenAI Agents, defaults", "defaults", "openai_agents", {"local": False}),
    "openai-local": Contender("OpenAI Agents, local activities", "tuned", "openai_agents", {"local": True}),
    "pydantic": Contender("Pydantic AI", "defaults", "pydantic_ai"),
    "adk": Contender("Google ADK", "defaults", "google_adk"),
    "langgraph": Contender("LangGraph on SQLite", "other", "langgraph"),
    "bare-local": Contender("Bare Temporal, all local", "baseline", "bare_temporal", {"local": True}),
    "bare-mixed": Contender("Bare Temporal, tool regular", "baseline", "bare_temporal", {"local": False}),
}
TEMPORAL_PEERS = ("defaults", "tuned")
DEEP = "deep-"
"""A Playcall conversation whose id starts with this runs three playbooks deep."""
