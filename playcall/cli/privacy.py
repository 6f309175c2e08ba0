"""`playcall privacy`."""

import asyncio
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playcall.cli import data_folder
from playcall.cli.account import local_actor
from playcall.cli.options import Id, option
from playcall.cli.store_commands import StoreOptions, with_store

if TYPE_CHECKING:
    from playcall.store.store import Store

app = typer.Typer(
    help="Erase conversations, place legal holds, and manage encryption keys.", no_args_is_help=True
)

Reason = Annotated[str, option("TEXT", "The reason. It stays in the journal, so give nothing personal.")]
Lift = Annotated[bool, typer.Option("--lift", help="Lift the legal hold instead.")]
_DELETION_SECONDS = 120


@app.command()
@with_store
async def erase(where: StoreOptions, conversation: Id, reason: Reason = "") -> None:
    """Erase the content of a conversation that has ended, for good. Its chain stays, and shows the erasure."""
    from playcall.store.privacy import erasure

    async with where.open() as store:
        await store.write(erasure.erase, conversation, local_actor(), reason)
        await _scrub(store)
    typer.echo(f"Erased {conversation} from the store.")
    embedded = not where.database and (where.folder / data_folder.TEMPORAL).exists()
    if embedded and not data_folder.running_temporal(where.folder):
        await _erase_from_stopped_stack(where.folder, conversation)
    else:
        typer.echo("A worker's next sweep deletes its Temporal histories.")


@app.command()
@with_store
async def erase_trials(where: StoreOptions) -> None:
    """Erase the results of all the previews and tool trials that authors have run so far."""
    from playcall.store.privacy import erasure

    async with where.open() as store:
        await store.write(erasure.erase_previews, time.time())
        await _scrub(store)
    typer.echo("Erased their results from the store. A worker's next sweep deletes their Temporal histories.")


@app.command()
@with_store
async def hold(where: StoreOptions, conversation: Id, lift: Lift = False, reason: Reason = "") -> None:
    """Place a legal hold, under which neither a request nor retention erases a conversation."""
    from playcall.store.privacy import erasure

    async with where.open() as store:
        await store.write(erasure.set_legal_hold, conversation, not lift, local_actor(), reason)
    typer.echo(f"Conversation {conversation} is {'not ' if lift else ''}under a legal hold.")


@app.command()
def key() -> None:
    """Make an encryption key for PLAYCALL_ENCRYPTION_KEYS. Content cannot be read once its key is lost."""
    from playcall.store.keyring import generate_key

    typer.echo(generate_key())


@app.command()
@with_store
async def rotate(where: StoreOptions) -> None:
    """Encrypt all stored content under the first key of PLAYCALL_ENCRYPTION_KEYS."""
    from playcall.cli.screen import aside
    from playcall.store.privacy import rotation

    async with where.open() as store:
        with aside.status("Encrypting") as status:
            count = await rotation.rotate(store, lambda count: status.update(f"Encrypted {count:,} values"))
    typer.echo(f"Encrypted {count:,} values. The store now needs only key {store.keys.ids[0]}.")
    if len(store.keys.ids) > 1:
        typer.echo("Keep the older keys until the conversations that are open now have ended.")


async def _scrub(store: "Store") -> None:
    if not await store.scrub():
        typer.echo("A long read keeps the old bytes in the database's log for now.", err=True)


async def _erase_from_stopped_stack(folder: Path, conversation: str) -> None:
    """No worker will sweep this folder until somebody starts it again, which may be never."""
    from playcall.audit.erasing import delete_histories
    from playcall.cli.temporal import temporal_server
    from playcall.core.errors import Unavailable
    from playcall.temporal.connection import connect_temporal

    file = folder / data_folder.TEMPORAL
    with data_folder.claimed(folder):
        async with temporal_server(file) as address:
            temporal = await connect_temporal(address)
            for _ in range(_DELETION_SECONDS):
                left = await delete_histories(temporal, conversation)
                await asyncio.sleep(1)  # A run leaves the list a moment before its history goes.
                if not left:
                    break
            else:
                raise Unavailable("Temporal has not yet deleted its histories. Run this again.")
        with closing(sqlite3.connect(file)) as histories:
            histories.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    typer.echo("Deleted its Temporal histories.")
