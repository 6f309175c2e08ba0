"""The `playcall` command. Each command imports what it needs only when it runs, so that help is instant."""

import gc
import sys
from typing import Annotated

import typer

from playcall.cli import (
    audit,
    author,
    chat,
    conversations,
    demo,
    deploy,
    dev,
    doctor,
    importing,
    incident,
    keys,
    migrate,
    privacy,
    replay,
    scenarios,
    serve,
    worker,
)
from playcall.core.errors import PlaycallError

app = typer.Typer(
    help="Customer-support agents written as playbooks, run durably on Temporal.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"playcall {version('playcall')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


for command in (
    demo.demo,
    author.init,
    author.check,
    doctor.doctor,
    dev.dev,
    chat.chat,
    scenarios.test,
    replay.replay,
    scenarios.save,
    migrate.migrate,
    worker.worker,
    serve.serve,
    deploy.deploy,
    author.schemas,
):
    app.command()(command)
app.command("import")(importing.import_export)
app.add_typer(audit.app, name="audit")
app.add_typer(privacy.app, name="privacy")
app.add_typer(keys.app, name="keys")
app.add_typer(conversations.app, name="conversations")
app.add_typer(incident.app, name="incident")


def main() -> None:
    try:
        app(prog_name="playcall")
    except PlaycallError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # Or the interpreter spends a sixth of a short command on collecting as it exits.
