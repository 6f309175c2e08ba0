"""Checks a database's schema, and migrates it. Only `playcall migrate` and the embedded stacks migrate."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from playcall.core.errors import SetupError
from playcall.store.tables import metadata

MIGRATIONS = Path(__file__).with_name("migrations")
_LOCK = 0x706C6179


def latest() -> str:
    return max(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def revision(connection: Connection) -> str:
    """Empty if the database has no schema yet."""
    if not inspect(connection).has_table("alembic_version"):
        return ""
    return connection.scalar(text("SELECT version_num FROM alembic_version")) or ""


def require(connection: Connection) -> None:
    """A newer schema will do, because migrations only add."""
    if (current := revision(connection)) < latest():
        has = f"has schema {current}, and this Playcall needs {latest()}" if current else "is empty"
        raise SetupError(f"The database {has}. Run `playcall migrate` on it.")


def migrate(connection: Connection) -> None:
    """Runs inside a write transaction, so processes that start together take turns."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": _LOCK})
        if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
            raise SetupError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")
        # Loading the migrations may take longer than a writer is otherwise allowed to idle.
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '5min'"))
    if not (current := revision(connection)):
        metadata.create_all(connection, checkfirst=False)
        connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)"))
        connection.execute(text("INSERT INTO alembic_version VALUES (:latest)"), {"latest": latest()})
    elif current < latest():  # Importing Alembic takes longer than the rest of start-up.
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
