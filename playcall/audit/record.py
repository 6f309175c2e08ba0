"""Everything that an auditor may see of one conversation: its masked journal, and what that refers to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from playcall.core.journal import EventKind
from playcall.engine.events import Moved
from playcall.playbooks.release import Release
from playcall.store import blobs, releases, vault
from playcall.store.journal import journal
from playcall.store.journal.journal import JournalEntry
from playcall.store.store import Transaction

_BLOCKS = re.compile(rb'"blocks":\[([^\]]*)\]')
_NAME = re.compile(rb'"([\w-]{24})"')


@dataclass(frozen=True)
class AuditRecord:
    conversation: str
    entries: list[JournalEntry]
    releases: dict[str, Release]
    blobs: dict[str, bytes]
    """By hash. One that is masked goes by a token instead, here and in the entries."""


def collect(tx: Transaction, conversation: str) -> AuditRecord:
    masker, contents = vault.masker(tx, conversation), {}
    for name in blobs.names_in(tx, conversation):
        original = blobs.get(tx, conversation, name) or b""
        if (shown := masker.document(original)) != original:
            masker.values += (("blob", name),)  # With its hash, what is masked in it could be guessed.
            name = masker.text(name)
        contents[name] = shown
    entries = list(journal.mask(tx, journal.rows(tx, conversation), masker))
    for name in sorted(block_names(entry.body for entry in entries) - contents.keys()):
        if (content := blobs.get(tx, blobs.SHARED, name)) is not None:
            contents[name] = content
    return AuditRecord(conversation, entries, releases_of(tx, entries), contents)


def releases_of(tx: Transaction, entries: Iterable[JournalEntry]) -> dict[str, Release]:
    return {name: releases.load(tx, name) for name in release_ids(entries)}


def release_ids(entries: Iterable[JournalEntry]) -> list[str]:
    """The releases that the entries start on or move to. `Moved` reads just that field of either body."""
    naming = (entry for entry in entries if entry.body and entry.kind in (EventKind.STARTED, EventKind.MOVED))
    return list(dict.fromkeys(entry.read(Moved).release for entry in naming))


def block_names(bodies: Iterable[bytes | None]) -> set[str]:
    """The hashes of the blocks of prompts, whatever kind of entry records them."""
    lists = {found for body in bodies if body for found in _BLOCKS.findall(body)}
    return {name.decode() for found in lists for name in _NAME.findall(found)}
