"""`playcall incident`. The options of the store and of Temporal come before the subcommand."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from playcall.cli import settings
from playcall.cli.account import local_principal
from playcall.cli.options import argument, option
from playcall.cli.settings import TemporalSettings, run_briefly
from playcall.cli.store_commands import StoreOptions
from playcall.cli.tables import one_line, print_json, print_table

if TYPE_CHECKING:
    from playcall.gateway.admin.incidents import BulkResult, Incidents
    from playcall.gateway.admin.kill_switches import KillSwitches
    from playcall.store.incidents import IncidentAction

app = typer.Typer(no_args_is_help=True)

Reason = Annotated[str, option("TEXT", "The reason. It stays in the log.")]
Tool = Annotated[str, argument("TOOL[.ACTION]", "A tool, for all of its writes, or one of its actions.")]


@app.callback()
@settings.with_temporal
def incident(
    context: typer.Context,
    server: TemporalSettings,
    by: Annotated[str | None, settings.setting("by", "NAME", "Who acts; by default your login.")] = None,
    data: settings.Data = None,
    database: settings.Database = None,
    task_queue: settings.TaskQueue = settings.DEFAULT_TASK_QUEUE,
) -> None:
    """Switch off a tool or the bot, roll a release back, and move many conversations at once."""
    context.obj = StoreOptions(data, database), server, task_queue, by


@app.command()
def status(context: typer.Context, as_json: settings.AsJson = False) -> None:
    """List what is switched off now."""
    _switch(context, lambda switches: switches.in_force(), as_json, "Nothing is switched off.")


@app.command()
def log(
    context: typer.Context,
    limit: Annotated[int, option("N", "The size of a page.")] = 100,
    before: Annotated[int | None, option("N", "Only entries with a lower number than this.")] = None,
    as_json: settings.AsJson = False,
) -> None:
    """List who did what, when and why, newest first."""
    _switch(
        context, lambda switches: switches.history(before=before, limit=limit), as_json, "The log is empty."
    )


@app.command()
def tool_off(context: typer.Context, tool: Tool, reason: Reason, as_json: settings.AsJson = False) -> None:
    """Refuse a tool's writes in every release, for the bot and for people."""
    _switch(context, lambda switches: switches.tool_off(tool, reason), as_json)


@app.command()
def tool_on(context: typer.Context, tool: Tool, reason: Reason, as_json: settings.AsJson = False) -> None:
    """Allow a tool's writes again."""
    _switch(context, lambda switches: switches.tool_on(tool, reason), as_json)


@app.command()
def bot_off(context: typer.Context, reason: Reason, as_json: settings.AsJson = False) -> None:
    """Send everyone to people: each conversation, running or new, at the bot's next step."""
    _switch(context, lambda switches: switches.bot_off(reason), as_json)


@app.command()
def bot_on(context: typer.Context, reason: Reason, as_json: settings.AsJson = False) -> None:
    """Let the bot answer again. What went to people stays there until `hand-back`."""
    _switch(context, lambda switches: switches.bot_on(reason), as_json)


@app.command()
def hand_back(context: typer.Context, reason: Reason, as_json: settings.AsJson = False) -> None:
    """Return to the bot what went to people only because it was off, and still waits."""
    _change_many(context, lambda many: many.hand_back(reason), as_json, "Handed back")


@app.command()
def rollback(
    context: typer.Context,
    reason: Reason,
    to: Annotated[str | None, option("RELEASE", "The release; by default the one before.")] = None,
    as_json: settings.AsJson = False,
) -> None:
    """Begin new conversations on an earlier release. `move` brings the running ones along."""
    _switch(context, lambda switches: switches.roll_back(reason, to), as_json)


@app.command()
def move(
    context: typer.Context,
    reason: Reason,
    source: Annotated[str | None, option("RELEASE", "The old release; by default any.", "--from")] = None,
    to: Annotated[str | None, option("RELEASE", "The new release; by default the current one.")] = None,
    as_json: settings.AsJson = False,
) -> None:
    """Move open conversations to another release. Exits with 1 if any has to stay."""
    _change_many(context, lambda many: many.move(reason, source=source, release=to), as_json, "Moved")


def _switch(
    context: typer.Context,
    act: Callable[["KillSwitches"], Awaitable["IncidentAction | list[IncidentAction]"]],
    as_json: bool,
    none: str = "",
) -> None:
    from playcall.gateway.admin.kill_switches import KillSwitches

    where, _, _, by = context.obj

    async def work() -> None:
        async with where.open() as store:
            result = await act(KillSwitches(store, local_principal(by)))
        if as_json:
            print_json(result)
        elif actions := result if isinstance(result, list) else [result]:
            print_table(actions, "n=number when=at who=actor action target why=reason")
        else:
            typer.echo(none, err=True)

    run_briefly(work())


def _change_many(
    context: typer.Context, act: Callable[["Incidents"], Awaitable["BulkResult"]], as_json: bool, verb: str
) -> None:
    where, server, task_queue, by = context.obj

    async def work() -> None:
        async with where.connect(server, task_queue, by) as playcall:
            result = await act(playcall.incidents)
        if as_json:
            print_json(result)
        else:
            typer.echo(f"{verb}: {result.done}. Left as they were: {len(result.refused)}.")
            for name, why in result.refused.items():
                typer.echo(f"{name}  {one_line(why)}")
        if result.refused:
            raise typer.Exit(1)

    run_briefly(work())
