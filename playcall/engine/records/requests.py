"""What reaches a conversation from outside, and what it answers."""

from typing import Any, Literal

from playcall.core.messages import Message
from playcall.core.records import Record
from playcall.playbooks.definitions.base import State

Owner = Literal["bot", "queue", "person", "nobody"]
"""Who has the conversation. Nobody has a closed one."""


CUSTOMERS_OWN = "customer/"
"""Starts the id of each turn sent with a customer's token, so that a customer cannot use up an event's id."""


class Event(Record, frozen=True, kw_only=True):
    name: str
    data: Any = None


class ClientCall(Record, frozen=True, kw_only=True):
    """A function tool that the client is to run."""

    id: str
    """Also the call's idempotency key."""
    tool: str
    action: str
    input: dict[str, Any] = {}
    deadline: float


class ClientResult(Record, frozen=True, kw_only=True):
    id: str = ""
    """The call's id. Left out, the result answers the call that is open."""
    action: str = ""
    """If given, it must be the open call's."""
    output: Any = None
    error: str = ""


class Turn(Record, frozen=True, kw_only=True, tag="turn"):
    id: str
    actor: str = "customer"
    text: str = ""
    event: Event | None = None
    tool_result: ClientResult | None = None
    language: str = ""
    parameters: dict[str, Any] = {}
    """Merged into the session's. None deletes one."""
    trusted: dict[str, Any] = {}
    playbook: str = ""
    """Carry on in this playbook if it is the innermost one; otherwise drop those that are open and start it."""
    sent_at: float = 0
    """When the gateway got it."""


class Command(Record, frozen=True, kw_only=True, tag="command"):
    """Something that staff or an operator do to a conversation. `commands.py` has the arguments of each."""

    id: str
    actor: str
    name: str
    arguments: dict[str, Any] = {}

    @property
    def preempts(self) -> bool:
        """Whether it takes the conversation from the bot, even in the middle of a turn."""
        return self.name in ("close", "take_over")


Request = Turn | Command


class Reply(Record, frozen=True, kw_only=True):
    id: str
    messages: tuple[Message, ...] = ()
    state: State = State.PENDING
    owner: Owner = "bot"
    playbooks: tuple[str, ...] = ()
    """The open playbooks and flows, outermost first."""
    parameters: dict[str, Any] = {}
    tool_call: ClientCall | None = None
    """A function tool for the client to run. Send its result as the next turn."""
    unasked: bool = False
    """No customer is waiting for it, so it reaches the client by stream and webhook."""
    refusal: str = ""
    """Why the request changed nothing."""
    result: Any = None
    """What a command gives back."""
