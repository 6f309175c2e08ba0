"""Checks the journals in the store: each against itself, and against the signed heads."""

import asyncio
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Row, select, union

from playcall.audit.anchors import anchors_file, read_anchors
from playcall.audit.integrity import Fault, Head, IntegrityReport, Link, entry_fault, first_fault
from playcall.audit.record import release_ids
from playcall.audit.signing import Signer, key_file
from playcall.core.errors import NotFound, SetupError
from playcall.core.hash_chain import ERASED, Envelope
from playcall.core.journal import EventKind
from playcall.engine.events import ModelCalled, ToolAnswered, body_of
from playcall.engine.prompting import digest
from playcall.playbooks.release import release_id
from playcall.store import blobs, releases, tables
from playcall.store.journal import journal
from playcall.store.journal.journal import JournalEntry
from playcall.store.keyring import Damaged
from playcall.store.store import Store, Transaction, record_of

_BATCH = 50
_IDS = union(select(tables.conversations.c.id), select(tables.journal.c.conversation))


async def verify_store(
    store: Store,
    conversation: str | None = None,
    *,
    keys: Collection[str] = (),
    anchors: Sequence[Path] = (),
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> IntegrityReport:
    """One conversation or all. `keys` are the only signers to accept, and `anchors` replace the usual file."""
    usual = [file] if (file := anchors_file(store)) and file.exists() else []
    # The signed heads are read first, so that a journal can only be newer than its head.
    signed = await asyncio.to_thread(read_anchors, list(anchors) or usual, conversation)
    ids = [conversation] if conversation else await store.read(lambda tx: tx.execute(_IDS).scalars().all())
    names = sorted({*ids, *signed.heads})
    report = IntegrityReport(signers=sorted(signed.signers))
    report.add(*signed.faults)
    known = set(keys) or ({Signer.of(store).public} if key_file(store).exists() else set())
    report.pinned = bool(signed.signers) and signed.signers <= known
    for signer in sorted(signed.signers - known) if keys else ():
        report.add(Fault("", 0, "unsigned", f"Heads were signed by {signer}, which is not a given key."))
    checker = _Checker(report, signed.heads)
    for start in range(0, len(names), _BATCH):
        await store.read(checker.check, names[start : start + _BATCH])
        on_progress(report.conversations, len(names))
    return report


class _Checker:
    def __init__(self, report: IntegrityReport, anchors: Mapping[str, list[Head]]) -> None:
        self._report, self._anchors = report, anchors
        self._verified: set[tuple[str, str]] = set()
        """The releases and prompt blocks that need no second check."""

    def check(self, tx: Transaction, names: list[str]) -> None:
        for name in names:
            self._report.conversations += 1
            self._report.add(self._fault(tx, name))

    def _fault(self, tx: Transaction, conversation: str) -> Fault | None:
        table, report, anchors = tables.conversations, self._report, self._anchors.get(conversation, [])
        head = tx.execute(select(*table.c["entries", "head"]).where(table.c.id == conversation)).first()
        rows = journal.rows(tx, conversation)
        if head is None and not rows and not anchors:
            raise NotFound(f"There is no conversation {conversation}.")
        if head is None:
            evidence = "its journal is" if rows else f"a signed head of {max(anchors).entries} entries is"
            return Fault(conversation, 1, "deleted", f"It was deleted, but {evidence} still there.")
        report.entries += len(rows)
        report.erased += any(row.kind == ERASED for row in rows)
        report.anchored += min(max(anchors).entries, len(rows)) if anchors else 0
        read = [_link(tx, row) for row in rows]
        if fault := first_fault(conversation, [link for link, _ in read], Head(*head), anchors):
            return fault
        for link, body in read:
            for what, name in _references(JournalEntry(link.envelope, None, body, None)):
                if (what, name) not in self._verified and not _is_intact(tx, conversation, what, name):
                    detail = f"the {what} {name} that it refers to is missing or altered"
                    return entry_fault(conversation, link.envelope.sequence, "changed", detail)
                if what != "result":
                    self._verified.add((what, name))
        return None


def _link(tx: Transaction, row: Row[Any]) -> tuple[Link, bytes | None]:
    try:
        envelope = record_of(row, Envelope)
    except msgspec.ValidationError:  # SQLite lets any column hold any type.
        blank = Envelope(conversation="", sequence=0, previous="", kind="", actor="", time=0, digest="")
        return Link(blank, True), None
    if not all(isinstance(value, bytes | None) for value in (row.salt, row.body, row.vaulted)):
        return Link(envelope, True, "its body was written by hand, as text"), None
    try:
        sealed = journal.content_of(tx, row)
    except (Damaged, SetupError):  # The store opens only with every key that it has used.
        return Link(envelope, True, "its body cannot be decrypted"), None
    if sealed is None:
        return Link(envelope, False), None
    if sealed.digest != envelope.digest:
        return Link(envelope, True, "its body does not match its digest"), None
    if not sealed.vault_is_intact:
        return Link(envelope, True, "its masked values in the vault are not the recorded ones"), None
    return Link(envelope, True), sealed.original


def _references(entry: JournalEntry) -> Iterator[tuple[str, str]]:
    yield from (("release", name) for name in release_ids([entry]))
    match body_of(entry) if entry.kind in (EventKind.MODEL, EventKind.TOOL_ANSWERED) else None:
        case ModelCalled(call=call) if call.prompt.examples is not None:
            yield from (("prompt block", name) for name in call.prompt.blocks[:-1])
        case ToolAnswered(result=result) if result.whole:
            yield "result", result.whole


def _is_intact(tx: Transaction, conversation: str, what: str, name: str) -> bool:
    try:
        if what == "release":
            return release_id(releases.load(tx, name).files) == name
        content = blobs.get(tx, conversation if what == "result" else blobs.SHARED, name)
        return content is not None and digest(content) == name
    except (NotFound, Damaged, ValueError, TypeError, AttributeError):
        return False
