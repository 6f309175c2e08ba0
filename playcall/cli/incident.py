"""`playcall incident`. The options of the store and of Temporal come before the subcommand."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playcall.cli import settings
from playcall.cli.account import local_principal
from playcall.cli.settings import TemporalSettings, open_store, run_briefly
from playcall.cli.tables import moment, one_line, print_json, print_table

if TYPE_CHECKING:
    from playcall.gateway.admin.incidents import Bulk, Incidents
    from playcall.gateway.admin.kill_switches import KillSwitches
    from playcall.store.incidents import IncidentAction

app = typer.Typer(no_args_is_help=True)

Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It stays in the log.")]
Tool = Annotated[str, typer.Argument(metavar="TOOL[.ACTION]", help="All of a tool's writes, or one.")]


@dataclass(frozen=True, repr=False)
class _Given:
    by: str | None
    data: Path | None
    database: str | None
    server: TemporalSettings
    task_queue: str


@app.callback()
@settings.with_temporal
def incident(
    context: typer.Context,
    by: Annotated[str | None, settings.setting("by", "NAME", "Who acts; by default your login.")] = None,
    data: settings.Data = None,
    database: settings.Database = None,
    task_queue: settings.TaskQueue = settings.DEFAULT_TASK_QUEUE,
    *,
    server: TemporalSettings,
) -> None:
    """Switch off a tool or the bot, roll a release back, and move conversations in bulk."""
    context.obj = _Given(by, data, database, server, task_queue)


@app.command()
def status(context: typer.Context, as_json: settings.AsJson = False) -> None:
    """List what is switched off now."""
    _switch(context, lambda board: board.in_force(), as_json, "Nothing is switched off.")


@app.command()
def log(
    context: typer.Context,
    limit: Annotated[int, typer.Option(metavar="N", help="The size of a page.")] = 100,
    before: Annotated[int | None, typer.Option(metavar="N", help="Go on from this entry.")] = None,
    as_json: settings.AsJson = False,
) -> None:
    """List who did what, when and why, newest first."""
    _switch(context, lambda board: board.history(before=before, limit=limit), as_json, "The log is empty.")


@app.command()
def tool_off(context: typer.Context, tool: Tool, reason: Reason, as_json: settings.AsJson = False) -> None:
    """Refuse a tool's writes in every release, for the bot and for people."""
    _switch(context, lambda board: board.tool_off(tool, reason), as_json)


@app.command()
def tool_on(context: typer.Context, tool: Tool, reason: Reason, as_json: settings.AsJson = False) -> None:
    """Allow them again."""
    _switch(context, lambda board: board.tool_on(tool, reason), as_json)


@app.command()
def bot_off(context: typer.Context, reason: Reason, as_json: settings.AsJson = False) -> None:
    """Send everyone to people: each conversation, running or new, at the bot's next step."""
    _switch(context, lambda board: board.bot_off(reason), as_json)


@app.command()
def bot_on(context: typer.Context, reason: Reason, as_json: settings.AsJson = False) -> None:
    """Let the bot answer again. What went to people stays there until `hand-back`."""
    _switch(context, lambda board: board.bot_on(reason), as_json)


@app.command()
def hand_back(context: typer.Context, reason: Reason, as_json: settings.AsJson = False) -> None:
    """Return to the bot what went to people only because it was off, and still waits."""
    _in_bulk(context, lambda incidents: incidents.hand_back(reason), as_json, "Handed back")


@app.command()
def rollback(
    context: typer.Context,
    reason: Reason,
    to: Annotated[str | None, typer.Option(metavar="RELEASE", help="By default, the one before.")] = None,
    as_json: settings.AsJson = False,
) -> None:
    """Begin new conversations on an earlier release. `move` brings the running ones along."""
    _switch(context, lambda board: board.roll_back(reason, to), as_json)


@app.command()
def move(
    context: typer.Context,
    reason: Reason,
    source: Annotated[str | None, typer.Option("--from", metavar="RELEASE", help="By default, any.")] = None,
    to: Annotated[str | None, typer.Option(metavar="RELEASE", help="By default, the current one.")] = None,
    as_json: settings.AsJson = False,
) -> None:
    """Move open conversations to another release. Exits with 1 if any has to stay."""
    _in_bulk(context, lambda incidents: incidents.move(reason, source=source, release=to), as_json, "Moved")


def _switch(
    context: typer.Context,
    act: Callable[["KillSwitches"], Awaitable["IncidentAction | list[IncidentAction]"]],
    as_json: bool,
    none: str = "",
) -> None:
    from playcall.gateway.admin.kill_switches import KillSwitches

    given: _Given = context.obj

    async def work() -> None:
        async with open_store(given.data, given.database) as store:
            result = await act(KillSwitches(store, local_principal(given.by)))
        if as_json:
            print_json(result)
        elif deeds := result if isinstance(result, list) else [result]:
            rows = ((str(d.number), moment(d.at), d.actor, d.action, d.target, d.reason) for d in deeds)
            print_table(("N", "WHEN", "WHO", "ACTION", "TARGET", "WHY"), rows)
        else:
            typer.echo(none, err=True)

    run_briefly(work())


def _in_bulk(
    context: typer.Context, act: Callable[["Incidents"], Awaitable["Bulk"]], as_json: bool, verb: str
) -> None:
    from playcall.gateway.client import Playcall
    from playcall.gateway.dispatch import Tuning

    given: _Given = context.obj

    async def work() -> None:
        async with open_store(given.data, given.database) as store:
            server, task_queue = given.server.beside(given.data, given.database, given.task_queue)
            async with Playcall.over(
                await server.connect(), store, Tuning(task_queue=task_queue)
            ) as playcall:
                result = await act(playcall.acting_as(local_principal(given.by)).incidents)
        if as_json:
            print_json(result)
        else:
            typer.echo(f"{verb}: {result.done}. Left as they were: {len(result.refused)}.")
            for name, why in result.refused.items():
                typer.echo(f"{name}  {one_line(why)}")
        if result.refused:
            raise typer.Exit(1)

    run_briefly(work())
