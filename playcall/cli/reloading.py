"""Deploy an agent folder again whenever it is edited."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import watchfiles

from playcall.authoring.findings import CheckReport, InvalidAgent
from playcall.authoring.folder import read_agent
from playcall.cli import data_folder
from playcall.cli.options import StackOptions
from playcall.cli.screen import note, show_findings
from playcall.cli.stack import Stack, running_stack
from playcall.core.logs import log
from playcall.gateway.client import Playcall
from playcall.playbooks.release import Release


@asynccontextmanager
async def reloading_stack(
    folder: Path, options: StackOptions, *, log_to_file: bool
) -> AsyncIterator[tuple[Stack, Release]]:
    """Gives the stack, and the release that it starts with."""
    report = read_agent(folder)
    if report.release is None:
        raise InvalidAgent(str(folder), report.errors)
    show_findings(folder, report.warnings)
    async with running_stack(report.release, options, folder=folder, log_to_file=log_to_file) as stack:
        stop = asyncio.Event()
        watching = asyncio.create_task(_watch(folder, options.data, report, stack.playcall, stop))
        try:
            yield stack, report.release
        finally:
            stop.set()
            await watching


async def _watch(
    folder: Path, data: Path, last: CheckReport, playcall: Playcall, stop: asyncio.Event
) -> None:
    def matters(_: watchfiles.Change, path: str) -> bool:
        return not data_folder.is_own_file(data, Path(path))

    edits = watchfiles.awatch(
        folder.resolve(), watch_filter=matters, stop_event=stop, rust_timeout=250, yield_on_timeout=True
    )
    # The first round catches edits made while the stack was starting.
    first = True
    try:
        async for changes in edits:
            if (changes or first) and (report := await asyncio.to_thread(read_agent, folder)) != last:
                last = report
                await _deploy(folder, report, playcall)
            first = False
    except Exception as error:
        log.exception("reloading stopped")
        note(f"Edits are no longer picked up: {error}", "red")


async def _deploy(folder: Path, report: CheckReport, playcall: Playcall) -> None:
    show_findings(folder, report.findings)
    if report.release is None:
        note("Not reloaded. New conversations still use the last good release.", "red")
    else:
        await playcall.operations.deploy(report.release)
        note(f"Reloaded. New conversations use release {report.release.id}.", "green")
