"""The engine versions that running processes have, and a mark of each conversation's last workflow event."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "engine_versions",
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("needed_until", sa.Double, nullable=False),
        sa.Column("in_use", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.add_column("conversations", sa.Column("last_event", sa.Text))
    op.execute(
        "UPDATE conversations SET last_event ="
        " (SELECT CAST(fact AS TEXT) || ' ' || kind || '@' || CAST(time AS TEXT) FROM journal"
        " WHERE journal.conversation = conversations.id AND journal.fact = conversations.facts)"
        " WHERE owner != 'nobody'"
    )
