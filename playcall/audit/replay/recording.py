"""A conversation as replay takes it: its workflows' events and the releases that it ran on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import select

from playcall.audit.record import release_ids
from playcall.core.errors import Erased, NotFound
from playcall.core.journal import EventKind, JournalEvent
from playcall.engine.records.state import Start
from playcall.playbooks.release import Release
from playcall.store import vault
from playcall.store.journal import journal
from playcall.store.journal.journal import JournalEntry
from playcall.store.releases import Releases
from playcall.store.store import Store, Transaction
from playcall.store.tables import conversations

Hide = Callable[[Any], Any]


def plain(value: object) -> Any:
    """The value as the journal would give it back."""
    return msgspec.json.decode(msgspec.json.encode(value))


@dataclass(frozen=True)
class Recording:
    events: list[JournalEvent]
    """With sensitive values in the clear, so show nothing of them that has not been through `hide`."""
    sequences: list[int]
    """Each event's place in the journal, which also has entries from elsewhere."""
    releases: Mapping[str, Release]
    hide: Hide = plain
    """Gives JSON in which the conversation's sensitive values are masked."""
    masked: bool = False
    """The events themselves have tokens in place of sensitive values, as a bundle's do."""

    @property
    def start(self) -> Start:
        return msgspec.convert(self.events[0].body, Start)


def recording_of(
    entries: Sequence[JournalEntry], releases: Mapping[str, Release], hide: Hide = plain
) -> Recording:
    """The entries come from the store or from a bundle."""
    own = [entry for entry in entries if entry.number is not None]
    events, sequences = list(map(_event_of, own)), [entry.envelope.sequence for entry in own]
    if not events or events[0].kind != EventKind.STARTED:
        raise NotFound("The journal does not begin with the start of a conversation.")
    return Recording(events, sequences, releases, hide, any(entry.masked for entry in entries))


def _event_of(entry: JournalEntry) -> JournalEvent:
    envelope, body = entry.envelope, entry.body
    if body is None:
        raise Erased(envelope.conversation)
    value = msgspec.json.decode(body)
    return JournalEvent(kind=envelope.kind, actor=envelope.actor, at=envelope.time / 1000, body=value)


async def load(store: Store, releases: Releases, conversation: str) -> Recording:
    entries, masker = await store.read(
        lambda tx: (journal.entries(tx, conversation), vault.masker(tx, conversation))
    )
    if not entries:
        raise NotFound(f"There is no conversation {conversation}.")
    used = {name: await releases.get(name) for name in release_ids(entries)}
    return recording_of(entries, used, lambda value: masker.data(plain(value)))


def latest(
    tx: Transaction, *, agent: str | None = None, since: float | None = None, limit: int | None = None
) -> list[str]:
    """The ids of conversations, newest first."""
    query = select(conversations.c.id).order_by(conversations.c.started_at.desc(), conversations.c.id)
    if agent is not None:
        query = query.where(conversations.c.agent == agent)
    if since is not None:
        query = query.where(conversations.c.started_at >= since)
    return list(tx.execute(query.limit(limit)).scalars())
