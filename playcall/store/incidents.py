"""What operators do in an incident: a log that only grows, and the switches that are off now."""

import time
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import delete, insert, select

from playcall.core.errors import Conflict, NotFound
from playcall.engine.records.effects import CallTool
from playcall.store import releases, ticket_views
from playcall.store.desk.people import DeskAccess
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction, record_of
from playcall.store.tables import conversations, deployments, incident_log, switches

SWITCHES = "~switches"
"""The live topic that announces each switch."""

Switch = Literal["tool-off", "bot-off"]
Action = Literal[Switch, "tool-on", "bot-on", "hand-back", "rollback", "move"]
_UNDOING: dict[Switch, Action] = {"tool-off": "tool-on", "bot-off": "bot-on"}
_BOT_OFF = "The bot has been switched off."


_SWITCHED_OFF = select(switches.c.action, switches.c.target)


@dataclass(frozen=True, kw_only=True)
class IncidentAction:
    number: int
    at: float
    actor: str
    action: Action
    target: str
    reason: str


def record(tx: Transaction, actor: str, action: Action, target: str, reason: str) -> IncidentAction:
    values = {"at": time.time(), "actor": actor, "action": action, "target": target, "reason": reason}
    return record_of(
        tx.execute(insert(incident_log).values(values).returning(incident_log)).one(), IncidentAction
    )


def history(tx: Transaction, before: int | None, limit: int) -> list[IncidentAction]:
    query = select(incident_log).order_by(incident_log.c.number.desc()).limit(limit)
    rows = tx.execute(query if before is None else query.where(incident_log.c.number < before))
    return [record_of(row, IncidentAction) for row in rows]


def in_force(tx: Transaction) -> list[IncidentAction]:
    query = (
        select(incident_log)
        .join(switches, switches.c.number == incident_log.c.number)
        .order_by(incident_log.c.number)
    )
    return [record_of(row, IncidentAction) for row in tx.execute(query)]


def switch_off(tx: Transaction, actor: str, switch: Switch, target: str, reason: str) -> IncidentAction:
    entry = record(tx, actor, switch, target, reason)
    values = {"action": switch, "target": target, "number": entry.number}
    tx.execute(tx.insert(switches).on_conflict_do_nothing(), values)
    tx.events.append((SWITCHES, LiveEvent(type="switched")))
    return entry


def switch_on(tx: Transaction, actor: str, switch: Switch, target: str, reason: str) -> IncidentAction:
    this = (switches.c.action == switch, switches.c.target == target)
    if not tx.execute(delete(switches).where(*this)).rowcount:
        off = ", ".join(entry.target or "the bot" for entry in in_force(tx)) or "nothing"
        raise Conflict(f"{target or 'The bot'} is not switched off. Switched off now: {off}.")
    tx.events.append((SWITCHES, LiveEvent(type="switched")))
    return record(tx, actor, _UNDOING[switch], target, reason)


def switch_tool_off(tx: Transaction, actor: str, tool: str, reason: str) -> IncidentAction:
    """A mistyped name is refused, or the operator would think that the writes had stopped."""
    newest_first = select(deployments.c.release).order_by(deployments.c.id.desc())
    known: set[str] = set()
    for release in dict.fromkeys(tx.execute(newest_first).scalars()):
        for name, actions in releases.load(tx, release).actions.items():
            writes = {f"{name}.{action.name}" for action in actions.values() if action.effect == "write"}
            known |= writes and {name, *writes}
        if tool in known:
            return switch_off(tx, actor, "tool-off", tool, reason)
    raise NotFound(f"No release has a write named {tool[:100]}. There are: {', '.join(sorted(known))}.")


def why_bot_is_off(tx: Transaction) -> str:
    return next((f"{_BOT_OFF} {entry.reason}" for entry in in_force(tx) if entry.action == "bot-off"), "")


def refusal(tx: Transaction, call: CallTool) -> str:
    """Why a write must not be sent. The model may repeat it to the customer, so it gives no operator's reason."""
    off = {(row.action, row.target) for row in tx.execute(_SWITCHED_OFF)}
    if off & {("tool-off", call.use.tool), ("tool-off", f"{call.use.tool}.{call.use.action}")}:
        return "This action has been switched off for now. Do not try it again."
    if ("bot-off", "") in off:
        owner = select(conversations.c.owner).where(conversations.c.id == call.session.conversation)
        return _BOT_OFF if tx.scalar(owner) == "bot" else ""
    return ""


def roll_back(tx: Transaction, actor: str, release: str | None, reason: str) -> IncidentAction:
    """By default to the release before the current one, skipping any that was itself rolled back."""
    current = releases.load(tx, releases.current(tx))
    if release is None:
        undone = tx.execute(
            select(incident_log.c.target).where(incident_log.c.action == "rollback")
        ).scalars()
        bad = {current.id, *(target.partition(" ")[0] for target in undone)}
        earlier = select(deployments.c.release).where(
            deployments.c.agent == current.agent.name, deployments.c.release.not_in(bad)
        )
        if (release := tx.scalar(earlier.order_by(deployments.c.id.desc()).limit(1))) is None:
            raise NotFound(f"The agent {current.agent.name} has no earlier release to go back to.")
    target = releases.load(tx, release)
    if (left := releases.current(tx, target.agent.name)) == release:
        raise Conflict(f"New conversations already begin on release {release}.")
    releases.deploy(tx, target, actor)
    return record(tx, actor, "rollback", f"{left} to {release}", reason)


def to_move(tx: Transaction, agent: str, source: str | None, target: str) -> list[str]:
    """The ids of open conversations, the most recently active first."""
    row = conversations.c
    query = select(row.id).where(row.owner != "nobody", row.agent == agent, row.release != target)
    query = query.where(row.release == source) if source else query
    return list(tx.execute(query.order_by(row.updated_at.desc())).scalars())


def waiting_because_bot_was_off(tx: Transaction) -> list[str]:
    """The waiting tickets that were opened only because the bot was off."""
    everything, found, after = DeskAccess("", None, None), list[str](), ""
    while page := ticket_views.page(tx, everything, "waiting", "", "", after, 500):
        found += [ticket.id for ticket in page if ticket.reason.startswith(_BOT_OFF) and not ticket.stranded]
        after = page[-1].id
    return found
