"""Masking, keys, legal holds, erasure, and how far each chain is anchored."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("masking", "legal_hold"):
        op.add_column("conversations", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("conversations", sa.Column("erased_at", sa.Double))
    op.add_column("conversations", sa.Column("anchored", sa.Integer, nullable=False, server_default="0"))
    for name, columns, where in (
        ("conversations_to_anchor", ["id"], "anchored < entries"),
        ("conversations_to_erase", ["agent", "updated_at"], "owner = 'nobody' AND erased_at IS NULL"),
    ):
        op.create_index(
            name, "conversations", columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where)
        )
    op.create_table("encryption_keys", sa.Column("id", sa.Text, primary_key=True))
    op.create_table(
        "unfinished_erasures",
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
    )
