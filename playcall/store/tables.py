"""Every table of the database. A new database is made from these, so each change also needs a migration."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

metadata = sa.MetaData()


def _table(name: str, *items: list[Column[Any]] | Index, **options: Any) -> Table:
    flat = (each for item in items for each in (item if isinstance(item, list) else [item]))
    return Table(name, metadata, *flat, **options)


def _key(kind: Any, *names: str, **options: Any) -> list[Column[Any]]:
    return [Column(name, kind, primary_key=True, **options) for name in names]


def _required(kind: Any, *names: str, **options: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False, **options) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _partial_index(name: str, *columns: str, where: sa.TextClause) -> Index:
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)


# Releases

releases = _table("releases", _key(Text, "id"), _required(Text, "agent"), _required(LargeBinary, "manifest"))
release_files = _table("release_files", _key(Text, "release", "path"), _required(Text, "digest"))
deployments = _table(
    "deployments", _key(Integer, "id"), _required(Text, "agent", "release", "actor"), _required(Double, "at")
)
# `scope` is a conversation, or empty for what is about no customer: agent files and the blocks of prompts.
blobs = _table("blobs", _key(Text, "scope", "digest"), _required(LargeBinary, "content"))
# Processes with this version may run until `needed_until`. `in_use` says that conversations may have it.
engine_versions = _table(
    "engine_versions",
    _key(Integer, "version", autoincrement=False),
    _required(Double, "needed_until"),
    _required(Boolean, "in_use", server_default=sa.false()),
)

# Conversations and their journals

TO_ANCHOR = sa.text("anchored < entries")
TO_ERASE = sa.text("owner = 'nobody' AND erased_at IS NULL")

# `facts` counts the events that came from its workflows, and `last_event` is the number and mark of the last.
# `masking` says that the vault has a masker. `anchored` counts the entries that a signed head covers,
# and `indexed` those that the search index has read.
conversations = _table(
    "conversations",
    _key(Text, "id"),
    _required(Text, "agent", "release", "owner", "state", "head"),
    _required(Double, "started_at", "updated_at"),
    _required(Integer, "facts", "entries"),
    _required(Boolean, "masking", "legal_hold", server_default=sa.false()),
    _optional(Double, "erased_at"),
    _required(Integer, "anchored", "indexed", server_default="0"),
    _optional(Text, "last_event"),
    Index("conversations_by_update", "updated_at"),
    _partial_index("conversations_behind", "updated_at", where=sa.text("indexed < entries")),
    _partial_index("conversations_to_anchor", "id", where=TO_ANCHOR),
    _partial_index("conversations_to_erase", "agent", "updated_at", where=TO_ERASE),
)
# `fact` numbers the entries that came from the conversation's workflows. `key` makes an entry unique:
# for a reply, it is the id of the request.
journal = _table(
    "journal",
    _key(Text, "conversation"),
    _key(Integer, "sequence"),
    _required(Integer, "version"),
    _required(Text, "previous", "kind", "actor", "digest"),
    _required(BigInteger, "time"),
    _optional(Integer, "fact"),
    _optional(Text, "key"),
    Index("journal_by_key", "conversation", "key", unique=True),
)
bodies = _table(
    "bodies", _key(Text, "conversation"), _key(Integer, "sequence"), _required(LargeBinary, "salt", "body")
)
vault = _table("vault", _key(Text, "conversation", "name"), _required(LargeBinary, "value"))
# Pending commands: see `pending_commands.py`.
holds = _table("holds", _key(Text, "conversation", "id"), _required(LargeBinary, "command"))
# The ids of the keys that stored content may be encrypted with.
encryption_keys = _table("encryption_keys", _key(Text, "id"))
# Erased conversations of which Temporal or the database's own files may still have something.
unfinished_erasures = _table("unfinished_erasures", _key(Text, "conversation"), _required(Double, "at"))

# The ledger of writes

PREVIEW_PREFIX = "~"
"""Starts the name that a preview has in place of a conversation's id."""
SETTLED_PREVIEW_WRITES = sa.text(f"substr(conversation, 1, 1) = '{PREVIEW_PREFIX}' AND result IS NOT NULL")

writes = _table(
    "writes",
    _key(Text, "key"),
    _required(Text, "conversation", "tool", "action", "status"),
    _optional(LargeBinary, "result"),
    _required(Double, "at"),
    _required(Integer, "attempt", server_default="0"),
    Index("writes_by_conversation", "conversation"),
    _partial_index("writes_tried", "at", where=SETTLED_PREVIEW_WRITES),
)
# A claim is a hash, and outlives the erasure of its conversation so that the guard does too.
claims = _table("claims", _key(Text, "thing"), _required(Text, "key"))

# The desk and the companion

# `first_entry` and `last_entry` bound the ticket's part of its conversation's journal.
# `stranded` means orphaned: the conversation's workflows are gone.
# A reservation only keeps people from racing for one ticket: the conversation's workflow decides.
tickets = _table(
    "tickets",
    _key(Text, "id"),
    _required(Text, "conversation", "agent", "cause", "state", "queue", "holder", "skills"),
    _required(Integer, "priority", "overdue", "first_entry", "last_entry"),
    _required(Double, "opened_at", "since", "updated_at"),
    _required(Boolean, "unanswered", "stranded"),
    _optional(Text, "ending", "reserved_for"),
    _optional(Double, "due", "reserved_until"),
    Index("tickets_by_state", "state", "updated_at"),
    Index("tickets_by_conversation", "conversation", "first_entry"),
    Index("tickets_by_reservation", "reserved_for"),
)
# Queues and skills are those of the person's credential when last seen. A supervisor's are null: all.
people = _table(
    "people",
    _key(Text, "name"),
    _required(Text, "status"),
    _required(Integer, "max_chats"),
    _optional(JSON(none_as_null=True), "queues", "skills"),
    _required(Double, "seen_at"),
)
outbox = _table(
    "outbox",
    _key(Text, "conversation"),
    _key(Integer, "hook", "sequence"),
    _required(Text, "release", "event", "problem"),
    _required(Double, "queued_at"),
    _optional(Double, "due"),
    _required(Integer, "attempts"),
    _required(Boolean, "given_up"),
    Index("outbox_by_due", "due"),
)
# `content` and `feedback` are sequence numbers in the conversation's journal.
records = _table(
    "answer_records",
    _key(BigInteger().with_variant(Integer, "sqlite"), "number"),
    _required(Text, "id", unique=True),
    _required(Text, "conversation", "kind", "actor"),
    _required(Double, "at"),
    _required(Integer, "content"),
    _optional(Integer, "feedback"),
    Index("answer_records_by_conversation", "conversation", "number"),
)
jobs = _table(
    "companion_jobs",
    _key(Text, "conversation", "id"),
    _required(Text, "kind"),
    _required(Integer, "cursor", "causes"),
    _required(Double, "send_at"),
)

# Credentials, and what clients name

api_keys = _table(
    "api_keys",
    _key(Text, "id"),
    _required(Text, "digest", "name", "created_by"),
    _required(JSON, "roles", "queues", "skills"),
    _required(Double, "created_at"),
    _optional(Double, "expires_at", "revoked_at"),
    _optional(Text, "revoked_by"),
    Index("api_keys_by_digest", "digest", unique=True),
)
# `sealed` opens only with the token itself, so there is nothing in it to erase.
customer_tokens = _table(
    "customer_tokens",
    _key(Text, "digest"),
    _required(Double, "expires_at"),
    _required(LargeBinary, "sealed"),
    Index("customer_tokens_by_expiry", "expires_at"),
)
sessions = _table(
    "sessions",
    _key(Text, "conversation"),
    _required(Text, "session", "agent", "follows"),
    _required(Integer, "number"),
    Index("sessions_by_name", "session", "agent", "number"),
)
unanswered = _table(
    "unanswered_turns",
    _key(Text, "conversation", "turn"),
    _required(LargeBinary, "digest"),
    _required(Double, "at"),
    Index("unanswered_turns_by_time", "at"),
)
# How far the client has been given the messages that it did not ask for, and which owner it last saw.
deliveries = _table(
    "deliveries", _key(Text, "conversation"), _required(Integer, "cursor"), _required(Text, "owner")
)
participants = _table(
    "participants", _key(Text, "conversation", "id"), _required(Text, "role"), _required(Double, "at")
)

# Search, the overview and incidents

# `position` is the start in microseconds, moved on if that is taken: both the sort order and the page cursor.
# `masks` counts the sensitive values that were known when the conversation was indexed.
listings = _table(
    "search_listings",
    _key(BigInteger, "position", autoincrement=False),
    _required(Text, "id", "agent", "release", "owner", "state"),
    _required(Integer, "masks"),
    Index("search_listings_by_id", "id", unique=True),
    sqlite_with_rowid=False,
)
terms = _table(
    "search_terms",
    _key(BigInteger, "term", "position"),
    Index("search_terms_by_position", "position"),
    sqlite_with_rowid=False,
)
# `span` is an hour or a day in seconds, and `start` its beginning in seconds since the epoch.
totals = _table(
    "overview_totals",
    _key(Integer, "span"),
    _key(BigInteger, "start"),
    _key(Text, "agent", "measure", "name", "detail"),
    _required(BigInteger, "count", "amount"),
    sqlite_with_rowid=False,
)
# How far each journal has been counted, and what was under way at that point.
marks = _table(
    "overview_marks",
    _key(Text, "conversation"),
    _required(Integer, "sequence"),
    _required(LargeBinary, "state"),
)
incident_log = _table(
    "incident_log",
    _key(Integer, "number"),
    _required(Double, "at"),
    _required(Text, "actor", "action", "target", "reason"),
)
# `number` is the entry of the log that switched it off.
switches = _table("switches", _key(Text, "action", "target"), _required(Integer, "number"))
