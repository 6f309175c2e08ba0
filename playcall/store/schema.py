"""Brings a database up to this version's schema."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from playcall.core.errors import SetupError

MIGRATIONS = Path(__file__).with_name("migrations")
_LOCK = 0x706C6179


def upgrade(connection: Connection) -> None:
    """Runs inside a write transaction, so processes that start together take turns."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": _LOCK})
        if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
            raise SetupError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")
        # Loading the migrations may take longer than a writer is otherwise allowed to idle.
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '5min'"))
    head = max(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
    current = ""
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version")) or ""
    if current > head:
        raise SetupError(
            f"The database has schema {current}, from a newer Playcall; this one knows {head}. Upgrade Playcall."
        )
    if current < head:  # Importing Alembic takes longer than the rest of start-up.
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
