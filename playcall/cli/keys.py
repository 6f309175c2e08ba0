"""`playcall keys`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from playcall.cli import settings
from playcall.cli.account import local_principal
from playcall.cli.options import argument, option
from playcall.cli.settings import listed
from playcall.cli.store_commands import StoreOptions, with_store
from playcall.cli.tables import print_json, print_table
from playcall.core.errors import BadInput

if TYPE_CHECKING:
    from playcall.gateway.auth.keys import Keys
    from playcall.store.access.credentials import Key
    from playcall.store.store import Store

app = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


@app.command()
@with_store
async def create(
    where: StoreOptions,
    name: Annotated[
        str, argument("NAME", "Who uses the key. The journal gives this name for their actions.")
    ],
    role: Annotated[
        list[str], option("ROLE", "client, agent, supervisor, author, auditor or admin.", "--role")
    ],
    queue: Annotated[list[str] | None, option("NAME", "A queue that the human agent works in.")] = None,
    skill: Annotated[list[str] | None, option("NAME", "A skill that the human agent has.")] = None,
    expires_in: Annotated[str | None, option("DURATION", "The key's lifetime, such as 12h or 90d.")] = None,
    as_json: settings.AsJson = False,
) -> None:
    """Make a key, and print it this once. Repeat an option for more roles, queues or skills."""
    seconds = None if expires_in is None else _seconds(expires_in)
    async with where.open() as store:
        key = await _keys(store).create(
            name, roles=listed(role), queues=listed(queue), skills=listed(skill), expires_in=seconds
        )
    if as_json:
        return print_json(_described(key))
    typer.echo(f"Key {key.id} for {key.name}. Keep it now, as it cannot be shown again:", err=True)
    return typer.echo(key.secret)


@app.command("list")
@with_store
async def list_keys(where: StoreOptions, as_json: settings.AsJson = False) -> None:
    """List all keys, including those that have expired or been revoked."""
    async with where.open() as store:
        found = await _keys(store).list()
    if as_json:
        return print_json({"keys": [_described(key) for key in found]})
    return print_table(found, "id name status roles queues skills expires=expires_at")


@app.command()
@with_store
async def revoke(
    where: StoreOptions, key: Annotated[str, argument("ID", "The id from `keys list`.")]
) -> None:
    """Revoke a key, and the customers' tokens that it minted. Every gateway follows within 2 seconds."""
    async with where.open() as store:
        revoked = await _keys(store).revoke(key.strip())
    typer.echo(f"Revoked key {revoked.id} of {revoked.name}.")


def _keys(store: "Store") -> "Keys":
    from playcall.gateway.auth.keys import Keys

    return Keys(store, local_principal())


def _described(key: "Key") -> dict[str, Any]:
    from msgspec.structs import asdict

    return asdict(key) | {"status": key.status}


def _seconds(duration: str) -> float:
    from pydantic import TypeAdapter, ValidationError

    from playcall.playbooks.definitions.base import Duration

    try:
        return TypeAdapter[float](Duration).validate_python(duration)
    except ValidationError:
        raise BadInput(f"--expires-in takes a duration such as 12h or 90d, not {duration!r}.") from None
