"""The search index."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("conversations", sa.Column("indexed", sa.Integer, nullable=False, server_default="0"))
    behind = sa.text("indexed < entries")
    op.create_index(
        "conversations_behind", "conversations", ["updated_at"], sqlite_where=behind, postgresql_where=behind
    )
    op.create_table(
        "search_listings",
        sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("id", "agent", "release", "owner", "state")),
        sa.Column("masks", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("search_listings_by_id", "search_listings", ["id"], unique=True)
    op.create_table(
        "search_terms",
        sa.Column("term", sa.BigInteger, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_index("search_terms_by_position", "search_terms", ["position"])
