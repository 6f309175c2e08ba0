"""The attempt that a row of the ledger belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("writes", sa.Column("attempt", sa.Integer, nullable=False, server_default="0"))
