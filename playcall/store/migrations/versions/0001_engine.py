"""Releases, conversations, the journal and the ledger of writes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _key(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "releases", _key("id"), *_required(sa.Text, "agent"), *_required(sa.LargeBinary, "manifest")
    )
    op.create_table("release_files", _key("release"), _key("path"), *_required(sa.Text, "digest"))
    op.create_table(
        "deployments",
        _key("id", sa.Integer),
        *_required(sa.Text, "agent", "release", "actor"),
        *_required(sa.Double, "at"),
    )
    op.create_table("blobs", _key("scope"), _key("digest"), *_required(sa.LargeBinary, "content"))
    op.create_table(
        "conversations",
        _key("id"),
        *_required(sa.Text, "agent", "release", "owner", "state", "head"),
        *_required(sa.Double, "started_at", "updated_at"),
        *_required(sa.Integer, "facts", "entries"),
    )
    op.create_index("conversations_by_update", "conversations", ["updated_at"])
    op.create_table(
        "journal",
        _key("conversation"),
        _key("sequence", sa.Integer),
        *_required(sa.Integer, "version"),
        *_required(sa.Text, "previous", "kind", "actor", "digest"),
        *_required(sa.BigInteger, "time"),
        sa.Column("fact", sa.Integer),
        sa.Column("key", sa.Text),
    )
    op.create_index("journal_by_key", "journal", ["conversation", "key"], unique=True)
    op.create_table(
        "bodies",
        _key("conversation"),
        _key("sequence", sa.Integer),
        *_required(sa.LargeBinary, "salt", "body"),
    )
    op.create_table("vault", _key("conversation"), _key("name"), *_required(sa.LargeBinary, "value"))
    op.create_table("holds", _key("conversation"), _key("id"), *_required(sa.LargeBinary, "command"))
    op.create_table(
        "writes",
        _key("key"),
        *_required(sa.Text, "conversation", "tool", "action", "status"),
        sa.Column("result", sa.LargeBinary),
        *_required(sa.Double, "at"),
    )
    op.create_table("claims", _key("thing"), *_required(sa.Text, "key"))
    op.create_index("writes_by_conversation", "writes", ["conversation"])
