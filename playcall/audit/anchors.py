"""Signed chain heads in a file outside the database, so that nobody can rebuild a chain there unnoticed.

Each line is signed, and holds the hash of the line before it and the heads that have moved since.
"""

import asyncio
import hashlib
import mmap
import os
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
from sqlalchemy import bindparam, select, true, update

from playcall.audit.integrity import Fault, Head
from playcall.audit.signing import Signer, is_signed
from playcall.core.errors import SetupError
from playcall.store.store import Store, Transaction
from playcall.store.tables import TO_ANCHOR, conversations

ANCHORS = "PLAYCALL_ANCHORS"
_HEADS_A_LINE = 2000


class _Anchor(msgspec.Struct, frozen=True):
    format: Literal["playcall-anchor"]
    version: Literal[1]
    time: int
    previous: str
    signer: str
    heads: dict[str, Head]
    """By conversation."""


class _SignedAnchor(msgspec.Struct, frozen=True):
    anchor: msgspec.Raw
    signature: str


@dataclass
class Anchors:
    heads: defaultdict[str, list[Head]] = field(default_factory=lambda: defaultdict(list))
    signers: set[str] = field(default_factory=set)
    faults: list[Fault] = field(default_factory=list)


def anchors_file(store: Store) -> Path | None:
    if named := store.environ.get(ANCHORS):
        return Path(named)
    return store.file.with_suffix(".anchors") if store.file else None


async def write_anchors(store: Store) -> None:
    """Sign the heads that have moved. A new file begins with all of them."""
    if (file := anchors_file(store)) is None:
        return
    everything, after = not file.exists(), ""
    while heads := await store.read(_heads, after, everything):
        await asyncio.to_thread(_append, file, store, heads)
        await store.write(_mark, heads)
        after = next(reversed(heads))


def read_anchors(files: list[Path], conversation: str | None = None) -> Anchors:
    """For one conversation, only the lines that name it are checked.

    The others prove nothing about it: whoever could remove one of its lines could cut the file off there.
    """
    found = Anchors()
    for file in files:
        try:
            found.faults += filter(None, [_read(file, conversation, found)])
        except OSError as error:
            raise SetupError(f"Cannot read the signed heads in {file}: {error.strerror}.") from error
    return found


def _read(file: Path, conversation: str | None, found: Anchors) -> Fault | None:
    """Adds the heads to `found`, up to the first fault."""
    previous, named = "", b"" if conversation is None else msgspec.json.encode(conversation)
    with file.open("rb") as lines:
        for number, raw in enumerate(lines, 1):
            if not raw.endswith(b"\n"):  # It is being written, or its writer died.
                break
            if named not in raw:
                continue
            try:
                line = msgspec.json.decode(raw, type=_SignedAnchor)
                anchor = msgspec.json.decode(line.anchor, type=_Anchor)
            except (msgspec.DecodeError, UnicodeDecodeError):
                return Fault("", 0, "changed", f"Line {number} of {file} cannot be read.")
            heads = {name: head for name, head in anchor.heads.items() if conversation in (None, name)}
            if heads and not is_signed(bytes(line.anchor), line.signature, anchor.signer):
                return Fault("", 0, "changed", f"Line {number} of {file} is not as it was signed.")
            if conversation is None and anchor.previous != previous:
                message = f"A line before line {number} of {file} was removed or changed."
                return Fault("", 0, "removed", message)
            for name, head in heads.items():
                found.heads[name].append(head)
                found.signers.add(anchor.signer)
            previous = _hash(raw)
    return None


def _heads(tx: Transaction, after: str, everything: bool) -> dict[str, Head]:
    query = select(*conversations.c["id", "entries", "head"]).where(conversations.c.id > after)
    query = query.where(true() if everything else TO_ANCHOR).order_by(conversations.c.id).limit(_HEADS_A_LINE)
    return {row.id: Head(row.entries, row.head) for row in tx.execute(query)}


def _mark(tx: Transaction, heads: dict[str, Head]) -> None:
    tx.execute(
        update(conversations).where(conversations.c.id == bindparam("conversation")),
        [{"conversation": name, "anchored": head.entries} for name, head in heads.items()],
    )


def _append(file: Path, store: Store, heads: dict[str, Head]) -> None:
    from filelock import FileLock

    signer = Signer.of(store)
    with FileLock(f"{file}-lock", timeout=30), file.open("a+b") as lines:
        last = b""
        if size := file.stat().st_size:
            with mmap.mmap(lines.fileno(), 0, access=mmap.ACCESS_READ) as view:
                end = view.rfind(b"\n") + 1
                last = view[view.rfind(b"\n", 0, max(end - 1, 0)) + 1 : end]
            if end < size:  # Half a line, whose heads were never marked as anchored.
                lines.truncate(end)
        previous = _hash(last) if last else ""
        anchor = _Anchor("playcall-anchor", 1, round(time.time() * 1000), previous, signer.public, heads)
        encoded = msgspec.json.encode(anchor)
        lines.write(msgspec.json.encode(_SignedAnchor(msgspec.Raw(encoded), signer.sign(encoded))) + b"\n")
        lines.flush()
        os.fsync(lines.fileno())


def _hash(line: bytes) -> str:
    return hashlib.sha256(line.rstrip()).hexdigest()
