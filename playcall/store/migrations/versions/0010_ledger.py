"""The attempt that a row of the ledger belongs to, and the rows of trials."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("writes", sa.Column("attempt", sa.Integer, nullable=False, server_default="0"))
    tried = sa.text("substr(conversation, 1, 1) = '~' AND result IS NOT NULL")
    op.create_index("writes_tried", "writes", ["at"], sqlite_where=tried, postgresql_where=tried)
