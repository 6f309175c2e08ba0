"""`playcall keys`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playcall.cli import settings
from playcall.cli.account import local_principal
from playcall.cli.settings import listed, open_store, run_briefly
from playcall.cli.tables import moment, print_json, print_table
from playcall.core.errors import BadInput

if TYPE_CHECKING:
    from playcall.gateway.auth.keys import Keys
    from playcall.store.access.credentials import Key

app = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[
        str, typer.Argument(help="Who uses it. The journal records their actions under this name.")
    ],
    role: Annotated[
        list[str],
        typer.Option("--role", metavar="ROLE", help="client, agent, supervisor, author, auditor or admin."),
    ],
    queue: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A human agent's queue.")] = None,
    skill: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A human agent's skill.")] = None,
    expires_in: Annotated[str | None, typer.Option(metavar="DURATION", help="Such as 12h or 90d.")] = None,
    as_json: settings.AsJson = False,
    data: settings.Data = None,
    database: settings.Database = None,
) -> None:
    """Make a key, and print it this once. Repeat an option for more roles, queues or skills."""
    seconds = None if expires_in is None else _seconds(expires_in)

    async def work() -> None:
        async with _keys(data, database, create=True) as keys:
            key = await keys.create(
                name, roles=listed(role), queues=listed(queue), skills=listed(skill), expires_in=seconds
            )
        if as_json:
            print_json(_described(key))
        else:
            typer.echo(f"Key {key.id} for {key.name}. Keep it now, as it cannot be shown again:", err=True)
            typer.echo(key.secret)

    run_briefly(work())


@app.command("list")
def list_keys(
    as_json: settings.AsJson = False, data: settings.Data = None, database: settings.Database = None
) -> None:
    """List every key there has been."""

    async def work() -> None:
        async with _keys(data, database) as keys:
            found = await keys.list()
        if as_json:
            return print_json({"keys": [_described(key) for key in found]})
        rows = (
            (
                key.id,
                key.name,
                key.status,
                *map(",".join, (key.roles, key.queues, key.skills)),
                moment(key.expires_at),
            )
            for key in found
        )
        return print_table(("ID", "NAME", "STATUS", "ROLES", "QUEUES", "SKILLS", "EXPIRES"), rows)

    run_briefly(work())


@app.command()
def revoke(
    key: Annotated[str, typer.Argument(metavar="ID", help="As `playcall keys list` shows it.")],
    data: settings.Data = None,
    database: settings.Database = None,
) -> None:
    """Revoke a key, and the customers' tokens that it minted. Every gateway follows within 2 seconds."""

    async def work() -> None:
        async with _keys(data, database) as keys:
            revoked = await keys.revoke(key.strip())
        typer.echo(f"Revoked key {revoked.id} of {revoked.name}.")

    run_briefly(work())


@asynccontextmanager
async def _keys(data: Path | None, database: str | None, *, create: bool = False) -> AsyncIterator["Keys"]:
    from playcall.gateway.auth.keys import Keys

    async with open_store(data, database, create=create) as store:
        yield Keys(store, local_principal())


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
