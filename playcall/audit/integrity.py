"""Finds the first place where a hash chain is not as it was written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from playcall.core.hash_chain import ERASED, Envelope

Change = Literal["changed", "removed", "reordered", "added", "cut off", "rewritten", "deleted", "unsigned"]


@dataclass(frozen=True)
class Fault:
    conversation: str
    """Empty if the fault is in a file of signed heads, or a bundle is too damaged to tell."""
    sequence: int
    """The first entry concerned; 0 if it is no entry."""
    change: Change
    message: str


@dataclass(kw_only=True)
class IntegrityReport:
    """What verifying found."""

    intact: bool = True
    faults: list[Fault] = field(default_factory=list)
    conversations: int = 0
    entries: int = 0
    erased: int = 0
    """Conversations whose content has been erased."""
    anchored: int = 0
    """Entries under a signed head that is kept outside the database."""
    masked_later: int = 0
    """Entries of a bundle that were masked on export, so that only its signature covers their bodies."""
    signers: list[str] = field(default_factory=list)
    pinned: bool = False
    """The signers are known ones, and not merely those that the files name."""

    def add(self, *faults: Fault | None) -> None:
        self.faults += filter(None, faults)
        self.intact = not self.faults


class Link(NamedTuple):
    envelope: Envelope
    has_body: bool
    damage: str = ""
    """What is wrong with the body."""


class Head(NamedTuple):
    entries: int
    hash: str


def entry_fault(conversation: str, sequence: int, change: Change, detail: str) -> Fault:
    return Fault(conversation, sequence, change, f"Entry {sequence} was {change}: {detail}.")


def first_fault(
    conversation: str, links: Sequence[Link], head: Head, anchors: Iterable[Head] = ()
) -> Fault | None:
    """`head` is stored with the chain. The `anchors` are earlier heads, signed and kept outside the database."""
    hashes = [link.envelope.hash for link in links]
    return _in_chain(conversation, links, hashes, head) or _against_anchors(conversation, hashes, anchors)


def _in_chain(conversation: str, links: Sequence[Link], hashes: list[str], head: Head) -> Fault | None:
    erasure = next((link.envelope.sequence for link in links if link.envelope.kind == ERASED), 0)
    for number, (envelope, has_body, damage) in enumerate(links, 1):
        previous = hashes[number - 2] if number > 1 else ""
        if (envelope.sequence, envelope.previous) != (number, previous):
            return _explain_break(conversation, links, number, previous, head)
        if envelope.conversation != conversation:
            return entry_fault(conversation, number, "changed", "it names another conversation")
        if damage:
            return entry_fault(conversation, number, "changed", damage)
        accounted_for = number < erasure or (0 < erasure < number and not envelope.digest)
        if not has_body and not accounted_for:
            detail = "its body is gone, and no erasure accounts for that"
            return entry_fault(conversation, number, "changed", detail)
    if len(links) < head.entries:
        detail = f"the journal had {head.entries} entries and now has {len(links)}"
        return entry_fault(conversation, len(links) + 1, "cut off", detail)
    if len(links) > head.entries:
        return entry_fault(conversation, head.entries + 1, "added", "it comes after the journal's head")
    if hashes[-1:] != [head.hash]:
        return entry_fault(conversation, len(links), "changed", "it does not match the journal's head")
    return None


def _explain_break(conversation: str, links: Sequence[Link], number: int, previous: str, head: Head) -> Fault:
    """The envelope in place `number` does not follow the one before. Those after it tell which is at fault."""
    fault, envelopes = partial(entry_fault, conversation, number), [link.envelope for link in links]
    found, known = envelopes[number - 1], {head.hash, *(envelope.previous for envelope in envelopes)}
    for place, later in enumerate(envelopes[number:], number + 1):
        if later.previous == previous and replace(later, sequence=number).hash in known:
            return fault("reordered", f"it now stands in place {place}")
    if found.sequence < number and found.hash in known:
        return fault("added", f"it repeats entry {found.sequence}")
    if found.sequence > number and found.previous != previous:
        return fault("removed", f"the journal goes on with entry {found.sequence}")
    if replace(found, sequence=number + 1).hash in known:
        return fault("removed", "the entries after it were renumbered")
    if found.hash in known and number > 1:
        return entry_fault(conversation, number - 1, "changed", f"entry {number} holds another hash for it")
    return fault("changed", "it does not follow from the entry before")


def _against_anchors(conversation: str, hashes: list[str], anchors: Iterable[Head]) -> Fault | None:
    agreed = 0
    for count, signed in sorted(anchors):
        if count > len(hashes):
            detail = f"a signed head has {count} entries, and the journal {len(hashes)}"
            return entry_fault(conversation, len(hashes) + 1, "cut off", detail)
        if hashes[count - 1] != signed:
            message = f"The chain was rebuilt: entries {agreed + 1} to {count} are not all as signed."
            return Fault(conversation, min(agreed + 1, count), "rewritten", message)
        agreed = count
    return None
