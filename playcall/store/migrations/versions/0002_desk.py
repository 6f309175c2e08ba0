"""Tickets, presence and the outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TICKETS = (
    (sa.Text, "conversation agent cause queue state holder skills"),
    (sa.Integer, "priority overdue first_entry last_entry"),
    (sa.Double, "opened_at since updated_at"),
    (sa.Boolean, "unanswered stranded"),
)


def upgrade() -> None:
    op.create_table(
        "tickets",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, kind, nullable=False) for kind, names in _TICKETS for name in names.split()),
        *(sa.Column(name, sa.Text) for name in ("ending", "reserved_for")),
        *(sa.Column(name, sa.Double) for name in ("due", "reserved_until")),
    )
    op.create_index("tickets_by_state", "tickets", ["state", "updated_at"])
    op.create_index("tickets_by_conversation", "tickets", ["conversation", "first_entry"])
    op.create_index("tickets_by_reservation", "tickets", ["reserved_for"])
    op.create_table(
        "people",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("max_chats", sa.Integer, nullable=False),
        *(sa.Column(name, sa.JSON) for name in ("queues", "skills")),
        sa.Column("seen_at", sa.Double, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("conversation", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Integer, primary_key=True) for name in ("hook", "sequence")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("release", "event", "problem")),
        sa.Column("queued_at", sa.Double, nullable=False),
        sa.Column("due", sa.Double),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("given_up", sa.Boolean, nullable=False),
    )
    op.create_index("outbox_by_due", "outbox", ["due"])
