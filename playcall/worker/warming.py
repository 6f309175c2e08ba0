"""Loads a release's models, tools and documents as soon as it is deployed, ahead of the first customer."""

import asyncio
from contextlib import suppress
from functools import partial

from playcall.core.errors import NotFound, SetupError
from playcall.core.logs import log
from playcall.models.by_name import Models
from playcall.playbooks.definitions.tool import ClientTool
from playcall.playbooks.release import Release
from playcall.store.live import LiveEvent
from playcall.store.releases import DEPLOYMENTS, Releases
from playcall.store.store import Store
from playcall.tools.toolbox import Toolbox

INDEXING = "~indexing"
"""The live topic on which indexing reports its progress."""


async def keep_warm(store: Store, releases: Releases, toolbox: Toolbox, models: Models) -> None:
    with store.live.subscribe(DEPLOYMENTS) as deployed:
        while True:
            with suppress(NotFound):
                release = await releases.current()
                names = [name for name, tool in release.tools.items() if not isinstance(tool, ClientTool)]
                await asyncio.gather(
                    _open(models, release), *(_warm(store, toolbox, release, name) for name in names)
                )
            await deployed.get()


async def _open(models: Models, release: Release) -> None:
    try:
        await models.open_all(release)
    except SetupError as error:
        log.error("model cannot be used", error=str(error), release=release.id)


async def _warm(store: Store, toolbox: Toolbox, release: Release, name: str) -> None:
    try:
        if prepare := getattr(await toolbox.runner(release, name), "prepare", None):
            await prepare(partial(_report, store, name))
    except Exception:
        log.exception("tool cannot be loaded", tool=name, release=release.id)


def _report(store: Store, tool: str, stage: str, done: int, total: int) -> None:
    progress = {"tool": tool, "stage": stage, "done": done, "total": total}
    store.live.publish(INDEXING, LiveEvent(type="indexing", data=progress))
    if done in (0, total):
        log.info("indexing", **progress)
