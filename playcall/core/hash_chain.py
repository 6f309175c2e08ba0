"""The journal's format: a hash chain over envelopes, with bodies kept apart so that they can be erased."""

import hashlib
import hmac

import msgspec

VERSION = 1

ERASED = "conversation.erased"
"""The kind of entry that accounts for the missing bodies before it."""
READ = "audit.read"
EXPORTED = "audit.exported"
HELD = "legal_hold.placed"
RELEASED = "legal_hold.lifted"
ABOUT_THE_RECORD = frozenset({ERASED, READ, EXPORTED, HELD, RELEASED})
"""Kinds that hold nothing of a customer's, and so still get a body after an erasure."""


class Envelope(msgspec.Struct, frozen=True, kw_only=True):
    """What the chain covers. Its canonical form is compact UTF-8 JSON with sorted keys."""

    version: int = VERSION
    conversation: str
    sequence: int
    """From 1, without gaps."""
    previous: str
    """The hash of the entry before; empty for the first."""
    kind: str
    actor: str
    time: int
    """Milliseconds since the epoch."""
    digest: str
    """Of the body, salted, so that an erased body cannot be guessed from it. Empty if none was stored."""

    @property
    def hash(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self, order="sorted")).hexdigest()


def body_digest(salt: bytes, body: bytes) -> str:
    return hmac.digest(salt, body, "sha256").hex()
