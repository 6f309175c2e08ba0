"""`playcall conversations`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playcall.cli import settings
from playcall.cli.account import local_principal
from playcall.cli.options import Id, argument, option
from playcall.cli.settings import TemporalSettings
from playcall.cli.store_commands import StoreOptions, with_store
from playcall.cli.tables import one_line, print_json, print_table, utc_time
from playcall.core.errors import BadInput

if TYPE_CHECKING:
    from playcall.store.journal.conversations import Conversation

app = typer.Typer(help="List, search, inspect, close and move conversations.", no_args_is_help=True)


def _only(metavar: str, text: str) -> Any:
    return option(metavar, f"Only conversations {text}", rich_help_panel="Filters")


@app.command("list", help="List conversations, newest first. It takes all that `search` takes.")
@app.command("search")
@with_store
async def find(
    where: StoreOptions,
    words: Annotated[list[str] | None, argument("[WORDS]...", "Whole words that must all occur.")] = None,
    parameter: Annotated[list[str] | None, _only("NAME=VALUE", "whose parameter has had this value.")] = None,
    value: Annotated[str | None, _only("TEXT", "in which any parameter has had this value.")] = None,
    agent: Annotated[str | None, _only("NAME", "with this agent.")] = None,
    release: Annotated[str | None, _only("ID", "that are on this release now.")] = None,
    owner: Annotated[str | None, _only("WHO", "with this owner: bot, queue, person or nobody.")] = None,
    outcome: Annotated[str | None, _only("STATE", "in OK, CANCELLED, FAILED, ESCALATED or PENDING.")] = None,
    playbook: Annotated[str | None, _only("NAME", "in which this playbook or flow has run.")] = None,
    since: Annotated[str | None, _only("TIME", "begun since then: 2027-01-31, or 12h for 12h ago.")] = None,
    until: Annotated[str | None, _only("TIME", "begun before then.")] = None,
    limit: Annotated[int, option("N", "The size of a page.")] = 50,
    cursor: Annotated[int | None, option("N", "The cursor that the page before printed.")] = None,
    as_json: settings.AsJson = False,
) -> None:
    """Find conversations by the words in their messages and parameters, newest first."""
    from pydantic import ValidationError

    from playcall.gateway.admin.search import Query, Search

    filters = {"agent": agent, "release": release, "owner": owner, "outcome": outcome, "playbook": playbook}
    content = {"text": " ".join(words or ()), "value": value, "parameters": _pairs(parameter or [])}
    paging = {"since": since, "until": until, "limit": limit, "cursor": cursor}
    try:
        query = Query.model_validate({**filters, **content, **paging})
    except ValidationError as error:
        raise BadInput("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())) from None
    async with where.open() as store:
        page = await Search(store, local_principal()).find(query)
    if as_json:
        print_json(page)
    elif not page.conversations:
        typer.echo("No conversation was found.", err=True)
    else:
        print_table(page.conversations, "id agent owner state started=started_at updated=updated_at release")
        if page.next:
            typer.echo(f"There are more: add --cursor {page.next}", err=True)


@app.command()
@with_store
async def show(where: StoreOptions, conversation: Id, as_json: settings.AsJson = False) -> None:
    """Print a conversation's status and its transcript."""
    from msgspec.structs import asdict

    from playcall.core.messages import as_plain_text
    from playcall.gateway.admin.search import Search

    async with where.open() as store:
        found = await Search(store, local_principal()).inspect(conversation)
    if as_json:
        print_json(asdict(found.conversation) | {"messages": list(map(asdict, found.messages))})
        return
    _print_status(found.conversation)
    typer.echo()
    for message in found.messages:
        head = f"{utc_time(message.at)}  {message.by:<8}  "
        text = as_plain_text(message) or json.dumps(message.payload, ensure_ascii=False)
        # Indented, so that no line of a message can pass for a message of its own.
        typer.echo(head + f"\n{' ' * len(head)}".join(map(one_line, text.splitlines())))


@app.command()
@settings.with_temporal
@with_store
async def close(
    where: StoreOptions,
    conversation: Id,
    server: TemporalSettings,
    reason: Annotated[str, option("TEXT", "The reason, for the journal.")] = "",
    as_json: settings.AsJson = False,
) -> None:
    """End a conversation now. A write that has been sent is finished first."""
    async with where.connect(server) as playcall:
        await playcall.operations.close(conversation, reason)
        _print_status(await playcall.search.status(conversation), as_json)


@app.command()
@settings.with_temporal
@with_store
async def move(
    where: StoreOptions,
    conversation: Id,
    server: TemporalSettings,
    release: Annotated[str | None, option("ID", "The release to move to; by default the latest.")] = None,
    as_json: settings.AsJson = False,
) -> None:
    """Carry a conversation on with another release of its agent."""
    async with where.connect(server) as playcall:
        await playcall.operations.move(conversation, release)
        _print_status(await playcall.search.status(conversation), as_json)


def _pairs(given: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not (name and equals) or name in pairs:
            raise BadInput(f"--parameter takes NAME=VALUE, once for each name, not {pair!r}.")
        pairs[name] = value
    return pairs


def _print_status(found: "Conversation", as_json: bool = False) -> None:
    from msgspec.structs import asdict

    if as_json:
        print_json(asdict(found))
        return
    fields = {
        "Conversation": found.id,
        "Agent": f"{found.agent}, release {found.release}",
        "State": found.state,
        "Owner": "nobody (closed)" if found.owner == "nobody" else found.owner,
        "Started": utc_time(found.started_at),
        "Updated": utc_time(found.updated_at),
        "Playbooks": " > ".join(found.playbooks),
        "Parameters": found.parameters and json.dumps(found.parameters, ensure_ascii=False),
        "Waits for": found.tool_call and f"the client to run {found.tool_call.tool}",
    }
    for name, value in fields.items():
        if value:
            typer.echo(f"{name:<13} {one_line(str(value))}")
