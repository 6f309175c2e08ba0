"""`playcall migrate`."""

import typer

from playcall.cli import settings


def migrate(data: settings.Data = None, database: settings.Database = None) -> None:
    """Create the database's tables, or bring them up to date. It is safe to run again."""
    from playcall.store import schema

    async def run() -> None:
        async with settings.open_store(data, database, migrate=True) as store:
            typer.echo(
                f"The database has schema {await store.read(lambda tx: schema.revision(tx.connection))}."
            )

    settings.run_briefly(run())
