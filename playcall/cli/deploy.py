"""`playcall deploy`."""

import typer

from playcall.cli.account import local_actor
from playcall.cli.options import Folder
from playcall.cli.store_commands import StoreOptions, with_store


@with_store
async def deploy(where: StoreOptions, directory: Folder) -> None:
    """Check an agent, then publish it. New conversations begin on it; running ones stay on their release."""
    from playcall.authoring.folder import read_agent
    from playcall.cli.screen import note, show_findings
    from playcall.store import releases

    report = read_agent(directory)
    show_findings(directory, report.findings)
    if (release := report.release) is None:
        note("Nothing was deployed.", "red")
        raise typer.Exit(1)
    async with where.open() as store:
        await store.write(releases.deploy, release, local_actor())
    typer.echo(f"Deployed {release.agent.name}, release {release.id}")
