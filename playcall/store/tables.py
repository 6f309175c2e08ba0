"""The engine's tables. Each change needs a migration in `migrations/versions`."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

metadata = MetaData()

releases = Table(
    "releases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("manifest", LargeBinary, nullable=False),
)

release_files = Table(
    "release_files",
    metadata,
    Column("release", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("digest", Text, nullable=False),
)

deployments = Table(
    "deployments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("release", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("at", Double, nullable=False),
)

# `scope` is a conversation, or empty for what is about no customer: agent files and the blocks of prompts.
blobs = Table(
    "blobs",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

_TO_INDEX = text("indexed < entries")
TO_ANCHOR = text("anchored < entries")
TO_ERASE = text("owner = 'nobody' AND erased_at IS NULL")

# `facts` counts the events that came from its workflows, and `last_event` is the mark of the last of them.
# `masking` says that the vault has a masker. `anchored` counts the entries that a signed head covers,
# and `indexed` those that the search index has read.
conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("release", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("facts", Integer, nullable=False),
    Column("entries", Integer, nullable=False),
    Column("head", Text, nullable=False),
    Column("masking", Boolean, nullable=False, server_default=false()),
    Column("legal_hold", Boolean, nullable=False, server_default=false()),
    Column("erased_at", Double),
    Column("anchored", Integer, nullable=False, server_default="0"),
    Column("indexed", Integer, nullable=False, server_default="0"),
    Column("last_event", Text),
    Index("conversations_by_update", "updated_at"),
    Index("conversations_behind", "updated_at", sqlite_where=_TO_INDEX, postgresql_where=_TO_INDEX),
    Index("conversations_to_anchor", "id", sqlite_where=TO_ANCHOR, postgresql_where=TO_ANCHOR),
    Index("conversations_to_erase", "agent", "updated_at", sqlite_where=TO_ERASE, postgresql_where=TO_ERASE),
)

# `fact` numbers the entries that came from the conversation's workflows. `key` makes an entry unique:
# for a reply, it is the id of the request.
journal = Table(
    "journal",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("sequence", Integer, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("previous", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("digest", Text, nullable=False),
    Column("fact", Integer),
    Column("key", Text),
    Index("journal_by_key", "conversation", "key", unique=True),
)

# Processes with this version may run until `needed_until`. `in_use` says that conversations may have it.
engine_versions = Table(
    "engine_versions",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("needed_until", Double, nullable=False),
    Column("in_use", Boolean, nullable=False, server_default=false()),
)

bodies = Table(
    "bodies",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("sequence", Integer, primary_key=True),
    Column("salt", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

vault = Table(
    "vault",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

# Pending commands: see `pending_commands.py`.
holds = Table(
    "holds",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("command", LargeBinary, nullable=False),
)

APART = "~"
"""Starts the name that a trial or preview has in place of a conversation's id."""
TRIED = text(f"substr(conversation, 1, 1) = '{APART}' AND result IS NOT NULL")

writes = Table(
    "writes",
    metadata,
    Column("key", Text, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("result", LargeBinary),
    Column("at", Double, nullable=False),
    Column("attempt", Integer, nullable=False, server_default="0"),
    Index("writes_by_conversation", "conversation"),
    Index("writes_tried", "at", sqlite_where=TRIED, postgresql_where=TRIED),
)

# The ids of the keys that stored content may be encrypted with.
encryption_keys = Table("encryption_keys", metadata, Column("id", Text, primary_key=True))

# Erased conversations of which Temporal or the database's own files may still have something.
unfinished_erasures = Table(
    "unfinished_erasures",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("at", Double, nullable=False),
)
