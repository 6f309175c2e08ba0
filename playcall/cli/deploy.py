"""`playcall deploy`."""

import typer

from playcall.cli import settings
from playcall.cli.account import local_actor
from playcall.cli.options import Folder
from playcall.cli.settings import open_store, run_briefly


def deploy(directory: Folder, data: settings.Data = None, database: settings.Database = None) -> None:
    """Check an agent, then publish it. New conversations begin on it; running ones stay on their release."""
    from playcall.authoring.folder import read_agent
    from playcall.cli.screen import note, show_findings
    from playcall.store import releases

    report = read_agent(directory)
    show_findings(directory, report.findings)
    if (release := report.release) is None:
        note("Nothing was deployed.", "red")
        raise typer.Exit(1)

    async def publish() -> None:
        async with open_store(data, database, create=True) as store:
            await store.write(releases.deploy, release, local_actor())

    run_briefly(publish())
    typer.echo(f"Deployed {release.agent.name}, release {release.id}")
