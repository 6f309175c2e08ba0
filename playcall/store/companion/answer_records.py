"""Answer records. The table only points at the journal entries that hold their content."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Row, func, select

from playcall.core.errors import Conflict, Erased, NotFound
from playcall.core.journal import JournalEvent
from playcall.engine.companion.records import (
    ACTOR,
    BUSY,
    CANCELLED,
    AnswerRecord,
    AssistantAnswer,
    CompanionKind,
    Content,
    Feedback,
    Job,
    JobStep,
    Suggestion,
    ToolUse,
)
from playcall.store import blobs, companion_jobs
from playcall.store.journal import journal
from playcall.store.store import Transaction
from playcall.store.tables import records

_KINDS = {
    Suggestion: CompanionKind.SUGGESTED,
    AssistantAnswer: CompanionKind.ANSWERED,
    ToolUse: CompanionKind.CALL,
}
_CONTENT: Any = Content


def note(tx: Transaction, conversation: str, kind: CompanionKind, actor: str, body: object) -> int:
    """Add an event to the journal, and give its sequence number."""
    sequence: int = journal.lock(tx, conversation).entries + 1
    journal.annotate(tx, conversation, JournalEvent(kind=kind, actor=actor, at=time.time(), body=body))
    return sequence


def put(tx: Transaction, conversation: str, actor: str, content: Content) -> int:
    """Open the content's record, or give it its latest content."""
    asked = isinstance(content, AssistantAnswer) and content.state == "running"
    sequence = note(tx, conversation, CompanionKind.ASKED if asked else _KINDS[type(content)], actor, content)
    changed = records.update().where(records.c.id == content.id).values(content=sequence)
    if tx.scalar(changed.returning(records.c.number)) is None:
        values = {"id": content.id, "conversation": conversation, "kind": content.__struct_config__.tag}
        tx.execute(records.insert(), values | {"actor": actor, "at": time.time(), "content": sequence})
    return sequence


def ask(tx: Transaction, conversation: str, actor: str, query: AssistantAnswer) -> Job | None:
    """Start a query, unless its id is known. The conversation's lock allows one at a time across gateways."""
    journal.lock(tx, conversation)
    if tx.scalar(select(records.c.number).where(records.c.id == query.id)):
        return None
    if running_query(tx, conversation):
        raise Conflict(BUSY)
    cursor = put(tx, conversation, actor, query)
    return companion_jobs.add(tx, Job(conversation=conversation, kind="answer", id=query.id, cursor=cursor))


def running_query(tx: Transaction, conversation: str) -> Job | None:
    return next((job for job in companion_jobs.of(tx, conversation) if job.kind == "answer"), None)


def cancel(tx: Transaction, conversation: str, actor: str) -> Job | None:
    journal.lock(tx, conversation)
    if (job := running_query(tx, conversation)) is None:
        return None
    companion_jobs.close(tx, job)
    if isinstance(query := get(tx, job.id).content, AssistantAnswer):
        calls = tuple(step.use for step in steps(tx, job) if step.use)
        put(tx, conversation, actor, replace(query, state="cancelled", calls=calls, error=CANCELLED))
    return job


def add_step(tx: Transaction, conversation: str, step: JobStep, prompt: Sequence[bytes] = ()) -> None:
    """A prompt's blocks are kept as sent, since no replay can derive them."""
    blobs.put(tx, conversation, prompt)
    note(tx, conversation, CompanionKind.STEP, ACTOR, step)


def steps(tx: Transaction, job: Job) -> list[JobStep]:
    found = journal.entries(tx, job.conversation, after=job.cursor, kinds=[CompanionKind.STEP])
    return [step for entry in found if (step := entry.read(JobStep)).record == job.record]


def evidence(tx: Transaction, conversation: str, limit: int) -> Iterator[tuple[Any, Any]]:
    """What people typed and what the companion's tools gave, each with the request that it may merely echo."""
    kinds = [CompanionKind.ASKED, CompanionKind.STEP, CompanionKind.CALL]
    proposed: dict[str, Any] = {}
    for entry in reversed(journal.entries(tx, conversation, kinds=kinds, limit=limit, newest_first=True)):
        if entry.kind == CompanionKind.ASKED:
            yield entry.read(AssistantAnswer).query, None
            continue
        use = entry.read(JobStep).use if entry.kind == CompanionKind.STEP else entry.read(ToolUse)
        if use and use.state == "ok":
            yield use.output, use.arguments
        elif use:  # What differs from the model's proposal is the person's own.
            yield use.arguments, proposed.setdefault(use.id, use.arguments)


def finish(tx: Transaction, job: Job, content: Content | None) -> None:
    """Keep a job's result, and open a record for each call that it proposes, unless it is no longer wanted."""
    journal.lock(tx, job.conversation)
    if not companion_jobs.close(tx, job) or content is None:
        return
    if isinstance(content, Suggestion):
        given = (records.c.conversation == job.conversation, records.c.kind == "suggestion")
        content = replace(content, index=(tx.scalar(select(func.count()).where(*given)) or 0) + 1)
    for use in () if isinstance(content, ToolUse) else content.calls:
        if use.state == "proposed":
            put(tx, job.conversation, ACTOR, use)
    put(tx, job.conversation, f"tool:{content.tool}" if isinstance(content, ToolUse) else ACTOR, content)


def give_feedback(tx: Transaction, id: str, actor: str, given: Feedback) -> AnswerRecord:
    journal.lock(tx, get(tx, id).conversation)
    record = get(tx, id)
    if record.content is None:
        raise Erased(record.conversation)
    changes = {name: value for name, value in msgspec.structs.asdict(given).items() if value is not None}
    feedback = replace(record.feedback or Feedback(), **changes)
    body = {"record": id} | msgspec.to_builtins(feedback)
    sequence = note(tx, record.conversation, CompanionKind.FEEDBACK, actor, body)
    tx.execute(records.update().where(records.c.id == id).values(feedback=sequence))
    return replace(record, feedback=feedback)


def get(tx: Transaction, id: str) -> AnswerRecord:
    if (row := tx.execute(select(records).where(records.c.id == id)).first()) is None:
        raise NotFound(f"There is no answer record {id}.")
    return _record(tx, row)


def page(
    tx: Transaction, conversation: str | None, after: int, limit: int, *, masked: bool, newest_first: bool
) -> list[AnswerRecord]:
    number = records.c.number
    query = select(records).order_by(number.desc() if newest_first else number).limit(limit)
    if after:
        query = query.where(number < after if newest_first else number > after)
    if conversation is not None:
        query = query.where(records.c.conversation == conversation)
    return [_record(tx, row, masked) for row in tx.execute(query).all()]


def changes(tx: Transaction, conversation: str, after: int, limit: int) -> list[tuple[int, Content]]:
    """The records whose content is newer than a journal cursor, each with its own cursor."""
    newer = (records.c.conversation == conversation, records.c.content > after)
    rows = tx.execute(select(records).where(*newer).order_by(records.c.content).limit(limit)).all()
    return [(row.content, body) for row in rows if (body := _body(tx, conversation, row.content, _CONTENT))]


def _record(tx: Transaction, row: Row[Any], masked: bool = False) -> AnswerRecord:
    return AnswerRecord(
        id=row.id,
        conversation=row.conversation,
        cursor=row.number,
        actor=row.actor,
        at=row.at,
        content=_body(tx, row.conversation, row.content, _CONTENT, masked),
        feedback=row.feedback and _body(tx, row.conversation, row.feedback, Feedback, masked),
    )


def _body(tx: Transaction, conversation: str, sequence: int, kind: Any, masked: bool = False) -> Any:
    (entry,) = journal.entries(tx, conversation, after=sequence - 1, limit=1, masked=masked)
    return None if entry.body is None else entry.read(kind)
