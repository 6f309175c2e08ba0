"""The `import` command."""

from pathlib import Path
from typing import Annotated

import typer

from playcall.cli.options import argument


def import_export(
    export: Annotated[Path, argument("EXPORT", "The export, as a JSON package: a zip file or a folder.")],
    directory: Annotated[Path, argument("DIR", "A new or empty folder for the agent.")],
) -> None:
    """Turn a Dialogflow CX export into an agent folder."""
    from playcall.cli.screen import plain
    from playcall.dialogflow.importer.folder import import_agent
    from playcall.dialogflow.importer.report import REPORT

    imported = import_agent(export, directory)
    for line in imported.report.splitlines():
        typer.secho(plain(line).plain, bold=line.startswith("#"))
    typer.echo(plain(f"The agent is in {directory}, and this report in {directory / REPORT}.").plain)
    if not imported.runs:
        raise typer.Exit(1)
