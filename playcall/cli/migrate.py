"""`playcall migrate`."""

import typer

from playcall.cli.store_commands import StoreOptions, with_store


@with_store
async def migrate(where: StoreOptions) -> None:
    """Create the database's tables, or bring them up to date. It is safe to run again."""
    from playcall.store import schema

    async with where.open(migrate=True) as store:
        revision = await store.read(lambda tx: schema.revision(tx.connection))
    typer.echo(f"The database has schema {revision}.")
