"""The life of a tool call that waits for a person: proposed, perhaps revised, then confirmed or rejected."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from playcall.core.errors import BadInput, Conflict
from playcall.core.session import Session
from playcall.engine.companion.records import Decision, ToolUse
from playcall.playbooks.moves import Reject, UseTool
from playcall.playbooks.release import Action, Release

_SENT = {"ok": "has been made", "running": "is under way", "unknown": "was sent, with an unknown outcome"}


def guarded(release: Release, action: Action, arguments: dict[str, Any] | str, session: Session) -> UseTool:
    """The call, if its arguments fit and the action's guards allow it."""
    from playcall.engine.interpret import argument_problems, validator_for
    from playcall.playbooks.guards import use_of

    if isinstance(arguments, str):
        raise BadInput(f"The arguments of {action.name} are not a complete JSON object.")
    if problems := argument_problems(validator_for(action.parameters), arguments):
        raise BadInput(f"The arguments of {action.name} do not fit: {problems}.")
    if isinstance(move := use_of(release, action, arguments, session), Reject):
        raise BadInput(move.problem)
    return move


def check_repeat(use: ToolUse, earlier: Sequence[ToolUse]) -> ToolUse:
    """Refuse a write that the bot or a person has sent already, and warn of one that is like it."""
    warning = ""
    for other in earlier:
        if use.write and other.state in _SENT and (other.tool, other.action) == (use.tool, use.action):
            if other.is_like(use):
                raise Conflict(f"The same call of {use.action} {_SENT[other.state]} in this conversation.")
            warning = f"Another call of {use.action} {_SENT[other.state]} in this conversation."
    return replace(use, warning=warning)


def decided(
    use: ToolUse, decision: Decision, move: UseTool | None, actor: str, earlier: Sequence[ToolUse]
) -> ToolUse:
    """`move` is the call to make, unless it is rejected.

    A decision that is sent again changes nothing. A revised read runs; a revised write waits again. So does
    a write that has gained a warning, which the person has yet to see.
    """
    if use.state != "proposed":
        rejected = use.state == "rejected"
        if rejected != (move is None) or (move and move.arguments != use.arguments):
            verb = "rejected" if rejected else "confirmed"
            raise Conflict(f"{use.decided_by} has already {verb} this call.")
        return use
    if move is None:
        return replace(use, state="rejected", decided_by=actor)
    # A move to another release may have made a write of what was proposed as a read.
    now = replace(use, arguments=move.arguments, write=move.write, needs_supervisor=move.approval is not None)
    now = check_repeat(now, earlier)
    if now.write and (decision == "revise" or not use.write or (now.warning and not use.warning)):
        return now
    return replace(now, state="running", decided_by=actor)
