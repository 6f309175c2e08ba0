"""The audit bundle: one conversation in one file of JSON lines, whose last line signs every byte before it.

Bundles outlive releases of Playcall. A change to this format needs a new `VERSION`, and a reader for the old.
"""

import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec

from playcall.audit.integrity import Fault, Head, IntegrityReport, Link, entry_fault, first_fault
from playcall.audit.record import AuditRecord
from playcall.audit.signing import Signer, is_signed
from playcall.core.errors import BadInput
from playcall.core.hash_chain import ERASED, Envelope, body_digest
from playcall.engine.prompting import digest
from playcall.playbooks.release import Release, release_id
from playcall.store.journal.journal import JournalEntry

VERSION = 1
_NO_BODY = msgspec.Raw(b"")


class _Line(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


class _Header(_Line, frozen=True, kw_only=True, tag="playcall-audit-bundle"):
    version: int
    conversation: str
    entries: int
    head: str
    time: int
    signer: str


class _Entry(_Line, frozen=True, kw_only=True, tag="entry"):
    envelope: Envelope
    number: int | None = msgspec.field(default=None, name="fact")
    masked: bool = False
    salt: bytes | None = None
    """Left out where the body was masked on export, and so is not the one that was hashed."""
    body: msgspec.Raw = _NO_BODY


class _Blob(_Line, frozen=True, kw_only=True, tag="blob"):
    name: str
    content: bytes


class _Release(_Line, frozen=True, kw_only=True, tag="release"):
    id: str
    manifest: msgspec.Raw
    files: dict[str, bytes]


class _Signature(_Line, frozen=True, kw_only=True, tag="signature"):
    ed25519: str


_DECODER = msgspec.json.Decoder(_Header | _Entry | _Blob | _Release | _Signature)


class _Contents(NamedTuple):
    header: _Header
    entries: list[JournalEntry]
    blobs: dict[str, bytes]
    releases: list[_Release]
    unreadable: list[int]
    """Numbers of lines."""


def write_bundle(record: AuditRecord, signer: Signer) -> bytes:
    last = record.entries[-1].envelope
    header = _Header(
        version=VERSION,
        conversation=record.conversation,
        entries=last.sequence,
        head=last.hash,
        time=round(time.time() * 1000),
        signer=signer.public,
    )
    lines: list[_Line] = [header]
    for envelope, salt, body, number, masked in record.entries:
        raw = msgspec.Raw(body) if body else _NO_BODY
        lines.append(_Entry(envelope=envelope, number=number, masked=masked, salt=salt, body=raw))
    lines += [_Blob(name=name, content=content) for name, content in record.blobs.items()]
    for release in record.releases.values():
        lines.append(_Release(id=release.id, manifest=msgspec.Raw(release.manifest()), files=release.files))
    signed = msgspec.json.Encoder().encode_lines(lines)
    return signed + _last_line(signer.sign(signed))


def verify_bundle(data: bytes, keys: Collection[str] = ()) -> IntegrityReport:
    """Needs no store and no network. `keys` are the only signers to accept."""
    contents = _parse(data)
    header, entries = contents.header, contents.entries
    report = IntegrityReport(
        conversations=1,
        entries=len(entries),
        erased=int(any(entry.envelope.kind == ERASED for entry in entries)),
        masked_later=sum(entry.body is not None and entry.salt is None for entry in entries),
        signers=[header.signer],
        pinned=header.signer in keys,
    )
    report.add(next(_faults(data, contents, keys), None))
    return report


def open_bundle(data: bytes) -> AuditRecord:
    """Raises `BadInput` unless the bundle is as its signer wrote it."""
    contents = _parse(data)
    if fault := next(_faults(data, contents), None):
        raise BadInput(f"The bundle does not verify. {fault.message}")
    releases = {r.id: Release.from_manifest(bytes(r.manifest), r.files) for r in contents.releases}
    return AuditRecord(contents.header.conversation, contents.entries, releases, contents.blobs)


def _last_line(signature: str) -> bytes:
    return msgspec.json.encode(_Signature(ed25519=signature)) + b"\n"


def _decode(line: bytes) -> _Line | None:
    try:
        decoded: _Line = _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return decoded


def _parse(data: bytes) -> _Contents:
    header, *lines = map(_decode, data.removesuffix(b"\n").split(b"\n"))
    if not isinstance(header, _Header):
        raise BadInput("This is not an audit bundle from `playcall audit export`: it begins with no header.")
    if (found := header.version) != VERSION:
        raise BadInput(f"The bundle has format {found}; this Playcall reads {VERSION}. Upgrade Playcall.")
    entries = (line for line in lines if isinstance(line, _Entry))
    return _Contents(
        header,
        [JournalEntry(e.envelope, e.salt, bytes(e.body) or None, e.number, e.masked) for e in entries],
        {line.name: line.content for line in lines if isinstance(line, _Blob)},
        [line for line in lines if isinstance(line, _Release)],
        [number for number, line in enumerate(lines, 2) if line is None],
    )


def _faults(data: bytes, contents: _Contents, keys: Collection[str] = ()) -> Iterator[Fault]:
    """The signature catches every change. The checks before it say where."""
    header = contents.header
    name = header.conversation
    if fault := first_fault(name, list(map(_link, contents.entries)), Head(header.entries, header.head)):
        unreadable = fault.sequence + 1 in contents.unreadable and data.endswith(b"\n")
        yield entry_fault(name, fault.sequence, "changed", "its line cannot be read") if unreadable else fault
    for blob, content in contents.blobs.items():
        if digest(content) != blob and not blob.startswith("⟦"):
            yield Fault(name, 0, "changed", f"Blob {blob} does not match its hash.")
    for release in contents.releases:
        if release_id(release.files) != release.id:
            yield Fault(name, 0, "changed", f"The files of release {release.id} do not match its id.")
    end = data.rfind(b"\n", 0, -1) + 1
    if not isinstance(last := _decode(data[end:]), _Signature):
        yield Fault(name, 0, "unsigned", "Its last line is no signature: it was cut short, or added to.")
    elif data[end:] != _last_line(last.ed25519) or not is_signed(data[:end], last.ed25519, header.signer):
        hint = " Its line ends were converted; get a byte-for-byte copy." if data.endswith(b"\r\n") else ""
        message = f"The signature does not match: the file was changed after export.{hint}"
        yield Fault(name, 0, "changed", message)
    if keys and header.signer not in keys:
        yield Fault(name, 0, "unsigned", f"It was signed by {header.signer}, not by a given key.")


def _link(entry: JournalEntry) -> Link:
    if entry.body is None:
        return Link(entry.envelope, False)
    if entry.salt is None:
        return Link(entry.envelope, True, "" if entry.masked else "its salt is gone")
    intact = body_digest(entry.salt, entry.body) == entry.envelope.digest
    return Link(entry.envelope, True, "" if intact else "its body does not match its digest")
