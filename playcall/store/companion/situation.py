"""Reads what the companion needs of a conversation from the end of its journal, however long that is."""

from collections.abc import Collection
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from playcall.core.journal import EventKind
from playcall.core.records import Record
from playcall.core.session import Session
from playcall.engine.companion.records import AssistantAnswer, CompanionKind, Suggestion, ToolUse
from playcall.engine.companion.setup import profile_of
from playcall.engine.companion.situation import Run, Situation, Utterance
from playcall.engine.events import Invoked
from playcall.engine.records.effects import ToolResult
from playcall.engine.records.requests import Turn
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import Outcome
from playcall.playbooks.moves import UseTool
from playcall.playbooks.release import Release
from playcall.store.companion import answer_records
from playcall.store.desk import tickets
from playcall.store.journal import conversations, journal
from playcall.store.store import Transaction

T = TypeVar("T")

_MESSAGES = 200
_EVENTS = 1000
_EARLIER = 8
_CALLS = (EventKind.TOOL_CALLED, EventKind.TOOL_ANSWERED, CompanionKind.CALL)
_DOINGS = (EventKind.TURN, EventKind.ESCALATED, EventKind.INVOKED, EventKind.RETURNED, *_CALLS)


class _Called(Record, frozen=True, kw_only=True):
    invocation: int
    key: str
    use: UseTool


class _Answered(Record, frozen=True, kw_only=True):
    key: str
    result: ToolResult


class _Returned(Record, frozen=True, kw_only=True):
    invocation: int
    outcome: Outcome


class _Escalated(Record, frozen=True, kw_only=True):
    reason: str = ""
    summary: str = ""


class ProfileChoice(Record, frozen=True, kw_only=True):
    profile: str
    language: str = ""


def read(tx: Transaction, conversation: str, release: Release) -> Situation:
    standing = conversations.get(tx, conversation)
    messages = _latest(tx, conversation, [EventKind.TURN, EventKind.REPLY], _MESSAGES)
    lines = conversations.transcript(tx, conversation, messages[0].envelope.sequence - 1) if messages else []
    turns = (entry.read(Turn) for entry in reversed(messages) if entry.envelope.kind == EventKind.TURN)
    language = next((turn.language for turn in turns if turn.language), _choice(tx, conversation).language)
    escalations = _bodies(tx, conversation, EventKind.ESCALATED, _Escalated, 1)
    runs, deeds = _doings(_latest(tx, conversation, _DOINGS, _EVENTS))
    return Situation(
        session=Session(
            conversation=conversation,
            release=release.id,
            language=language or release.agent.language,
            parameters=standing.parameters,
            trusted=rules_of(release).trusted,
        ),
        profile=profile(tx, conversation, release),
        owner=standing.owner,
        transcript=tuple(
            Utterance(id=line.turn, by=line.by, text=line.text)
            for line in lines
            if line.text and line.by != "system"
        ),
        handover=" ".join(dict.fromkeys(text for e in escalations for text in (e.reason, e.summary) if text)),
        runs=runs,
        deeds=deeds,
        answers=_bodies(tx, conversation, CompanionKind.ANSWERED, AssistantAnswer, _EARLIER),
        suggestions=_bodies(tx, conversation, CompanionKind.SUGGESTED, Suggestion, _EARLIER),
    )


def profile(tx: Transaction, conversation: str, release: Release) -> str:
    ticket = tickets.latest(tx, conversation)
    return profile_of(release, _choice(tx, conversation).profile, ticket.queue if ticket else "")


def choose(
    tx: Transaction, conversation: str, actor: str, choice: ProfileChoice, *, once: bool = False
) -> bool:
    journal.lock(tx, conversation)
    if (earlier := _choice(tx, conversation)).profile and once:
        return False
    choice = replace(choice, language=choice.language or earlier.language)
    answer_records.note(tx, conversation, CompanionKind.PROFILE, actor, choice)
    return True


def deeds(tx: Transaction, conversation: str) -> tuple[ToolUse, ...]:
    """The bot's tool calls and those proposed to people, each as it last stood, however long ago."""
    return _doings(_latest(tx, conversation, _CALLS, None))[1]


def _doings(entries: list[journal.JournalEntry]) -> tuple[tuple[Run, ...], tuple[ToolUse, ...]]:
    # A playbook that gives up because the customer wants a person is where that person goes on.
    given_up: list[int] = []
    runs: dict[int, Run] = {}
    uses: dict[str, ToolUse] = {}
    callers: dict[int | str, tuple[int, str]] = {}

    def succeeded(callee: int | str) -> None:
        caller, reference = callers.get(callee, (0, ""))
        if run := runs.get(caller):
            runs[caller] = replace(run, done=(*run.done, reference))

    for entry in entries:
        match entry.envelope.kind:
            case EventKind.TURN:
                given_up = []
            case EventKind.ESCALATED:
                runs |= {number: replace(runs[number], finished=False) for number in given_up}
            case EventKind.INVOKED:
                invoked = entry.read(Invoked)
                name = invoked.entry.name
                runs[invoked.invocation] = runs.pop(invoked.resumes, Run(name=name))
                callers[invoked.invocation] = invoked.parent, f"{invoked.entry.kind.upper()}:{name}"
            case EventKind.RETURNED if (ended := entry.read(_Returned)).invocation in runs:
                if ended.outcome.state in ("OK", "CANCELLED"):
                    runs[ended.invocation] = replace(runs[ended.invocation], finished=True)
                given_up += [ended.invocation] if ended.outcome.state == "CANCELLED" else []
                if ended.outcome.state == "OK":
                    succeeded(ended.invocation)
            case EventKind.TOOL_CALLED:
                called = entry.read(_Called)
                fields = msgspec.to_builtins(called.use) | {
                    "id": called.key,
                    "state": "running",
                    "type": "call",
                }
                uses[called.key] = msgspec.convert(fields, ToolUse)
                callers[called.key] = called.invocation, f"TOOL:{called.use.tool}"
            case EventKind.TOOL_ANSWERED if (answered := entry.read(_Answered)).key in uses:
                result = answered.result
                uses[answered.key] = replace(uses[answered.key], state=result.status, output=result.output)
                if result.status == "ok":
                    succeeded(answered.key)
            case CompanionKind.CALL:
                use = entry.read(ToolUse)
                uses[use.id] = use
    return tuple(runs.values()), tuple(uses.values())


def _choice(tx: Transaction, conversation: str) -> ProfileChoice:
    found = _bodies(tx, conversation, CompanionKind.PROFILE, ProfileChoice, 1)
    return found[0] if found else ProfileChoice(profile="")


def _bodies(tx: Transaction, conversation: str, kind: str, shape: type[T], limit: int) -> tuple[T, ...]:
    return tuple(entry.read(shape) for entry in _latest(tx, conversation, [kind], limit))


def _latest(
    tx: Transaction, conversation: str, kinds: Collection[str], limit: int | None
) -> list[journal.JournalEntry]:
    found = journal.entries(tx, conversation, kinds=kinds, limit=limit, newest_first=True)
    return [entry for entry in reversed(found) if entry.body is not None]
