"""Sessions and participants, which Google's protocols have beside conversations."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("conversation", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("session", "agent", "follows")),
        sa.Column("number", sa.Integer, nullable=False),
    )
    op.create_index("sessions_by_name", "sessions", ["session", "agent", "number"])
    op.create_table(
        "unanswered_turns",
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("turn", sa.Text, primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
    )
    op.create_index("unanswered_turns_by_time", "unanswered_turns", ["at"])
    op.create_table(
        "deliveries",
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("cursor", sa.Integer, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
    )
    op.create_table(
        "participants",
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
    )
