"""Reads what the companion needs of a conversation from the end of its journal, however long that is."""

from collections.abc import Collection
from typing import TypeVar

from msgspec.structs import replace

from playcall.core.journal import EventKind
from playcall.core.messages import Message
from playcall.core.records import Record
from playcall.core.session import Session
from playcall.engine import events
from playcall.engine.companion.records import AssistantAnswer, CompanionKind, Suggestion, ToolUse
from playcall.engine.companion.setup import profile_of
from playcall.engine.companion.situation import PlaybookRun, Situation
from playcall.engine.records.requests import Reply, Turn
from playcall.engine.records.rules import rules_of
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
_PROGRESS = (EventKind.TURN, EventKind.ESCALATED, EventKind.INVOKED, EventKind.RETURNED, *_CALLS)


class ProfileChoice(Record, frozen=True, kw_only=True):
    profile: str
    language: str = ""


def read(tx: Transaction, conversation: str, release: Release) -> Situation:
    stored = conversations.get(tx, conversation)
    language, transcript, latest = _choice(tx, conversation).language, list[Message](), ""
    for body in map(events.body_of, _latest(tx, conversation, [EventKind.TURN, EventKind.REPLY], _MESSAGES)):
        assert isinstance(body, Turn | Reply), "only those were read"
        if isinstance(body, Turn):
            language = body.language or language
        for message in [Message(by="customer", text=body.text)] if isinstance(body, Turn) else body.messages:
            if (message.text or message.parts) and message.by != "system":
                transcript.append(message)
                latest = body.id
    escalations = _bodies(tx, conversation, EventKind.ESCALATED, events.Escalated, 1)
    runs, calls = _progress(_latest(tx, conversation, _PROGRESS, _EVENTS))
    return Situation(
        session=Session(
            conversation=conversation,
            release=release.id,
            language=language or release.agent.language,
            parameters=stored.parameters,
            trusted=rules_of(release).trusted,
        ),
        profile=profile(tx, conversation, release),
        owner=stored.owner,
        transcript=tuple(transcript),
        latest=latest,
        handover=" ".join(dict.fromkeys(text for e in escalations for text in (e.reason, e.summary) if text)),
        runs=runs,
        calls=calls,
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


def calls(tx: Transaction, conversation: str) -> tuple[ToolUse, ...]:
    """The bot's tool calls and those proposed to people, each as it last stood, however long ago."""
    return _progress(_latest(tx, conversation, _CALLS, None))[1]


def _progress(entries: list[journal.JournalEntry]) -> tuple[tuple[PlaybookRun, ...], tuple[ToolUse, ...]]:
    # If a playbook is cancelled in the turn that escalates, the person goes on in it, so it is unfinished.
    given_up: list[int] = []
    runs: dict[int, PlaybookRun] = {}
    uses: dict[str, ToolUse] = {}
    callers: dict[int | str, tuple[int, str]] = {}

    def succeeded(callee: int | str) -> None:
        caller, reference = callers.get(callee, (0, ""))
        if run := runs.get(caller):
            runs[caller] = replace(run, done=(*run.done, reference))

    for entry in entries:
        match body := entry.read(ToolUse) if entry.kind == CompanionKind.CALL else events.body_of(entry):
            case Turn():
                given_up = []
            case events.Escalated():
                runs |= {number: replace(runs[number], finished=False) for number in given_up}
            case events.Invoked(entry=callee):
                runs[body.invocation] = runs.pop(body.resumes, PlaybookRun(name=callee.name))
                callers[body.invocation] = body.parent, f"{callee.kind.upper()}:{callee.name}"
            case events.InvocationEnded(invocation=number, outcome=outcome) if number in runs:
                if outcome.state in ("OK", "CANCELLED"):
                    runs[number] = replace(runs[number], finished=True)
                given_up += [number] if outcome.state == "CANCELLED" else []
                if outcome.state == "OK":
                    succeeded(number)
            case events.ToolCalled(key=key, use=use):
                running = ToolUse(id=key, tool=use.tool, action=use.action, state="running")
                uses[key] = replace(running, arguments=use.arguments, write=use.write)
                callers[key] = body.invocation, f"TOOL:{use.tool}"
            case events.ToolAnswered(key=key, result=result) if key in uses:
                uses[key] = replace(uses[key], state=result.status, output=result.output)
                if result.status == "ok":
                    succeeded(key)
            case ToolUse():
                uses[body.id] = body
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
