"""Answer records, and the companion's outstanding work."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "answer_records",
        Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("conversation", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("actor", Text, nullable=False),
        Column("at", Double, nullable=False),
        Column("content", Integer, nullable=False),
        Column("feedback", Integer),
    )
    op.create_index("answer_records_by_conversation", "answer_records", ["conversation", "number"])
    op.create_table(
        "companion_jobs",
        Column("conversation", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("cursor", Integer, nullable=False),
        Column("causes", Integer, nullable=False),
        Column("send_at", Double, nullable=False),
    )
