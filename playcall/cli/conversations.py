"""`playcall conversations`."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playcall.cli import settings
from playcall.cli.account import local_principal
from playcall.cli.options import Id
from playcall.cli.settings import TemporalSettings, open_store, run_briefly
from playcall.cli.tables import moment, one_line, print_json, print_table
from playcall.core.errors import BadInput

if TYPE_CHECKING:
    from playcall.gateway.admin.operations import Operations
    from playcall.store.journal.conversations import Conversation

app = typer.Typer(help="List, search, inspect, close and move conversations.", no_args_is_help=True)


def _filter(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Filters")


@app.command("list", help="List conversations, newest first. It takes all that `search` takes.")
@app.command("search")
def find(
    words: Annotated[
        list[str] | None, typer.Argument(help="Whole words, all of which occur in messages or parameters.")
    ] = None,
    parameter: Annotated[list[str] | None, _filter("NAME=VALUE", "A parameter has had this value.")] = None,
    value: Annotated[str | None, _filter("TEXT", "Any parameter has had this value.")] = None,
    agent: Annotated[str | None, _filter("NAME", "It is with this agent.")] = None,
    release: Annotated[str | None, _filter("ID", "It is on this release now.")] = None,
    owner: Annotated[str | None, _filter("WHO", "bot, queue, person, or nobody once closed.")] = None,
    outcome: Annotated[str | None, _filter("STATE", "OK, CANCELLED, FAILED, ESCALATED or PENDING.")] = None,
    playbook: Annotated[str | None, _filter("NAME", "This playbook or flow has run in it.")] = None,
    since: Annotated[
        str | None, _filter("TIME", "It began then or later: 2027-01-31, or 12h ago as 12h.")
    ] = None,
    until: Annotated[str | None, _filter("TIME", "It began before then.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="The size of a page.")] = 50,
    cursor: Annotated[int | None, typer.Option(metavar="N", help="Go on from an earlier page.")] = None,
    as_json: settings.AsJson = False,
    data: settings.Data = None,
    database: settings.Database = None,
) -> None:
    """Find conversations by their words and parameters, newest first."""
    from pydantic import ValidationError

    from playcall.gateway.admin.search import Query, Search

    given = {"agent": agent, "release": release, "owner": owner, "outcome": outcome, "playbook": playbook}
    content = {"text": " ".join(words or ()), "value": value, "parameters": _pairs(parameter or [])}
    try:
        query = Query.model_validate(
            {**given, **content, "since": since, "until": until, "limit": limit, "cursor": cursor}
        )
    except ValidationError as error:
        raise BadInput("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())) from None

    async def work() -> None:
        async with open_store(data, database) as store:
            page = await Search(store, local_principal()).find(query)
        if as_json:
            print_json(page)
        elif not page.conversations:
            typer.echo("No conversation was found.", err=True)
        else:
            rows = (
                (
                    one.id,
                    one.agent,
                    one.owner,
                    one.state,
                    moment(one.started_at),
                    moment(one.updated_at),
                    one.release,
                )
                for one in page.conversations
            )
            print_table(("ID", "AGENT", "OWNER", "STATE", "STARTED", "UPDATED", "RELEASE"), rows)
            if page.next:
                typer.echo(f"There are more: add --cursor {page.next}", err=True)

    run_briefly(work())


@app.command()
def show(
    conversation: Id,
    as_json: settings.AsJson = False,
    data: settings.Data = None,
    database: settings.Database = None,
) -> None:
    """Print where a conversation stands, and its transcript."""
    from msgspec.structs import asdict

    from playcall.gateway.admin.search import Search

    async def work() -> None:
        async with open_store(data, database) as store:
            found = await Search(store, local_principal()).inspect(conversation)
        if as_json:
            print_json(asdict(found.conversation) | {"messages": [asdict(line) for line in found.messages]})
            return
        _print_standing(found.conversation)
        typer.echo()
        for line in found.messages:
            head = f"{moment(line.at)}  {line.by:<8}  "
            text = line.text or json.dumps(line.payload, ensure_ascii=False)
            # Indented, so that no line of a message can pass for a message of its own.
            typer.echo(head + f"\n{' ' * len(head)}".join(map(one_line, text.splitlines())))

    run_briefly(work())


@app.command()
@settings.with_temporal
def close(
    conversation: Id,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Goes in the journal.")] = "",
    as_json: settings.AsJson = False,
    data: settings.Data = None,
    database: settings.Database = None,
    *,
    server: TemporalSettings,
) -> None:
    """End a conversation now. A write that has been sent is finished first."""
    _operate(conversation, lambda do: do.close(conversation, reason), data, database, server, as_json)


@app.command()
@settings.with_temporal
def move(
    conversation: Id,
    release: Annotated[str | None, typer.Option(metavar="ID", help="By default, its agent's latest.")] = None,
    as_json: settings.AsJson = False,
    data: settings.Data = None,
    database: settings.Database = None,
    *,
    server: TemporalSettings,
) -> None:
    """Carry a conversation on with another release of its agent."""
    _operate(conversation, lambda do: do.move(conversation, release), data, database, server, as_json)


def _operate(
    conversation: str,
    action: Callable[["Operations"], Awaitable[None]],
    data: Path | None,
    database: str | None,
    server: TemporalSettings,
    as_json: bool,
) -> None:
    from msgspec.structs import asdict

    from playcall.gateway.client import Playcall
    from playcall.store.journal import conversations

    async def work() -> None:
        async with open_store(data, database) as store:
            temporal = await server.beside(data, database, settings.DEFAULT_TASK_QUEUE)[0].connect()
            async with Playcall.over(temporal, store) as playcall:
                await action(playcall.acting_as(local_principal()).operations)
                standing = await store.read(conversations.get, conversation, masked=True)
        if as_json:
            print_json(asdict(standing))
        else:
            _print_standing(standing)

    run_briefly(work())


def _pairs(given: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not (name and equals) or name in pairs:
            raise BadInput(f"--parameter takes NAME=VALUE, once for each name, not {pair!r}.")
        pairs[name] = value
    return pairs


def _print_standing(found: "Conversation") -> None:
    fields = {
        "Conversation": found.id,
        "Agent": f"{found.agent}, release {found.release}",
        "State": found.state,
        "Owner": "nobody (closed)" if found.owner == "nobody" else found.owner,
        "Started": moment(found.started_at),
        "Updated": moment(found.updated_at),
        "Playbooks": " > ".join(found.playbooks),
        "Parameters": found.parameters and json.dumps(found.parameters, ensure_ascii=False),
        "Waits for": found.tool_call and f"the client to run {found.tool_call.tool}",
    }
    for name, value in fields.items():
        if value:
            typer.echo(f"{name:<13} {one_line(str(value))}")
