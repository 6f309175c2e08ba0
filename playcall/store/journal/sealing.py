"""From a journal event's body to what is stored of it: masked, salted and hashed, with the original in the vault."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Row

from playcall.core.hash_chain import body_digest
from playcall.core.journal import EventKind, JournalEvent
from playcall.core.masking import Masker
from playcall.core.records import Record
from playcall.engine.events import body_of
from playcall.engine.records.commands import MoveToRelease
from playcall.engine.records.requests import Command
from playcall.engine.records.state import Start
from playcall.store import vault
from playcall.store.store import Transaction

SALT_BYTES = 16


class Sealed(NamedTuple):
    salt: bytes
    body: bytes
    vaulted: bytes | None = None
    """If masking changed the body: the original, then random bytes. The salt is the SHA-256 of this, so
    the chain covers the original too, and gives no means of guessing it."""

    @property
    def digest(self) -> str:
        return body_digest(self.salt, self.body)

    @property
    def original(self) -> bytes:
        return self.body if self.vaulted is None else self.vaulted[:-SALT_BYTES]

    @property
    def vault_is_intact(self) -> bool:
        if self.vaulted is None:
            return len(self.salt) == SALT_BYTES
        return hashlib.sha256(self.vaulted).digest() == self.salt


def seal(
    tx: Transaction, conversation: Row[Any], events: Sequence[JournalEvent]
) -> tuple[list[Sealed], bool]:
    """Also says whether the vault now has a masker. Most conversations never need one, nor look for one."""
    masker = vault.masker(tx, conversation.id) if conversation.masking else Masker()
    before = msgspec.structs.astuple(masker)
    encoded = [msgspec.json.encode(event.body) for event in events]
    for event in events:
        if event.kind in (EventKind.STARTED, EventKind.COMMAND):
            _take_rules(masker, body_of(event))
    if not any(map(masker.is_needed, encoded)):
        sealed = [Sealed(os.urandom(SALT_BYTES), body) for body in encoded]
    else:
        values = list(map(msgspec.json.decode, encoded))
        masker.learn(values)  # From all of them first: a customer types a value before the model names it.
        sealed = [_masked(masker, value, body) for value, body in zip(values, encoded, strict=True)]
    if learned := msgspec.structs.astuple(masker) != before:
        vault.put(tx, conversation.id, {vault.MASKER: msgspec.json.encode(masker)})
    return sealed, conversation.masking or learned


def _take_rules(masker: Masker, body: Record | None) -> None:
    """A move to another release only adds to what is masked, so it does no harm if the move is refused."""
    if isinstance(body, Start):
        masker.cards, rules = body.rules.mask_cards, body.rules
    elif isinstance(body, Command) and body.name == MoveToRelease.name:
        rules = msgspec.convert(body.arguments, MoveToRelease).rules
    else:
        return
    masker.names = tuple(sorted({*masker.names, *rules.sensitive}))
    masker.cards |= rules.mask_cards


def _masked(masker: Masker, value: Any, body: bytes) -> Sealed:
    if (masked := masker.body(value)) == value:
        return Sealed(os.urandom(SALT_BYTES), body)
    vaulted = body + os.urandom(SALT_BYTES)
    return Sealed(hashlib.sha256(vaulted).digest(), msgspec.json.encode(masked), vaulted)
