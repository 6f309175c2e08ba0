"""What staff, operators and other help desks can do to a conversation, with one type for each command.

A command travels and is stored as a `Command`, which is its name and its arguments as JSON.
"""

from typing import Any, ClassVar, get_args

import msgspec

from playcall.core.messages import Part
from playcall.core.records import Record
from playcall.engine.records.requests import Command
from playcall.engine.records.rules import Rules
from playcall.playbooks.moves import UseTool


class Arguments(Record, frozen=True, kw_only=True):
    name: ClassVar[str]

    def command(self, id: str, actor: str) -> Command:
        return Command(id=id, actor=actor, name=self.name, arguments=msgspec.to_builtins(self))


class Close(Arguments, frozen=True, kw_only=True):
    name = "close"
    reason: str = ""


class MoveToRelease(Arguments, frozen=True, kw_only=True):
    name = "move"
    release: str
    rules: Rules
    names: tuple[str, ...]
    """The playbooks and flows that the release has."""


class Attend(Arguments, frozen=True, kw_only=True):
    """Start a conversation that a person in another help desk has from the beginning."""

    name = "attend"
    language: str = ""
    parameters: dict[str, Any] = {}
    trusted: dict[str, Any] = {}


class CompletedWrite(Record, frozen=True, kw_only=True):
    """A write that a person made through the companion, or that was under way when a workflow was lost."""

    key: str
    use: UseTool
    certain: bool = True


class OnTicket(Arguments, frozen=True, kw_only=True):
    """What every desk command has. `tickets/lifecycle.py` says who may give each."""

    ticket: str = ""
    seen_in: str = ""
    """The queue for which the gateway checked the caller's rights."""
    supervising: bool = False
    text: str = ""


class Claim(OnTicket, frozen=True, kw_only=True):
    name = "claim"


class TakeOver(OnTicket, frozen=True, kw_only=True):
    name = "take_over"


class SendReply(OnTicket, frozen=True, kw_only=True):
    name = "reply"
    payload: Any = None
    parts: tuple[Part, ...] = ()


class AddNote(OnTicket, frozen=True, kw_only=True):
    name = "note"


class Transfer(OnTicket, frozen=True, kw_only=True):
    name = "transfer"
    queue: str = ""
    person: str = ""


class ReturnToQueue(OnTicket, frozen=True, kw_only=True):
    name = "release"


class Closing(OnTicket, frozen=True, kw_only=True):
    """A command that closes the ticket."""

    keep: tuple[str, ...] = ()
    """The waits and follow-ups that stay open. Approving and rejecting keep them all."""
    writes: tuple[CompletedWrite, ...] = msgspec.field(default=(), name="deeds")


class Resolve(Closing, frozen=True, kw_only=True):
    name = "resolve"


class HandBack(Closing, frozen=True, kw_only=True):
    name = "hand_back"
    speak: bool | None = None
    """Whether the bot speaks at once. By default it does if the customer had the last word."""


class Approve(Closing, frozen=True, kw_only=True):
    name = "approve"


class RejectCall(Closing, frozen=True, kw_only=True):
    name = "reject"


DeskCommand = (
    Claim
    | TakeOver
    | SendReply
    | AddNote
    | Transfer
    | ReturnToQueue
    | Resolve
    | HandBack
    | Approve
    | RejectCall
)
AnyCommand = Close | MoveToRelease | Attend | DeskCommand
_BY_NAME: dict[str, type[AnyCommand]] = {kind.name: kind for kind in get_args(AnyCommand)}


def arguments_of(command: Command) -> AnyCommand | None:
    """None if there is no command of that name."""
    kind = _BY_NAME.get(command.name)
    return msgspec.convert(command.arguments, kind) if kind else None
