"""Releases, and which one new conversations begin on."""

import time
import uuid

from sqlalchemy import insert, select

from playcall.core.errors import NotFound
from playcall.core.lru_cache import LruCache
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import Start
from playcall.engine.versions import LATEST
from playcall.playbooks.release import Release
from playcall.store import blobs
from playcall.store.live import LiveEvent
from playcall.store.store import Store, Transaction
from playcall.store.tables import blobs as blob_table
from playcall.store.tables import deployments, release_files, releases

DEPLOYMENTS = "~deployments"
"""The live topic that announces each deployment."""
SIMULATION = "-simulation"
"""Ends the id of a release on which authors play both sides. No figure counts its conversations."""
_CACHED = 64


def save(tx: Transaction, release: Release) -> None:
    """Store the release, if it is new, so that workers can load it."""
    values = {"id": release.id, "agent": release.agent.name, "manifest": release.manifest()}
    if tx.scalar(tx.insert(releases).values(values).on_conflict_do_nothing().returning(releases.c.id)):
        digests = blobs.put(tx, blobs.SHARED, list(release.files.values()))
        for path, digest in zip(release.files, digests, strict=True):
            tx.execute(insert(release_files), {"release": release.id, "path": path, "digest": digest})


def deploy(tx: Transaction, release: Release, actor: str) -> None:
    """Make the release the one that its agent's new conversations begin on."""
    agent = release.agent.name
    save(tx, release)
    if tx.scalar(select(deployments.c.release).order_by(deployments.c.id.desc()).limit(1)) != release.id:
        tx.execute(insert(deployments).values(agent=agent, release=release.id, actor=actor, at=time.time()))
        tx.events.append((DEPLOYMENTS, LiveEvent(type="deployed")))


def current(tx: Transaction, agent: str | None = None) -> str:
    """The release last deployed: of this agent, or of any."""
    query = select(deployments.c.release).order_by(deployments.c.id.desc()).limit(1)
    if found := tx.scalar(query if agent is None else query.where(deployments.c.agent == agent)):
        return str(found)
    raise NotFound(
        f"No agent{f' named {agent}' if agent else ''} has been deployed. Run `playcall deploy DIR`."
    )


def agents(tx: Transaction) -> list[str]:
    return list(tx.execute(select(deployments.c.agent).distinct()).scalars())


def load(tx: Transaction, release: str) -> Release:
    if (manifest := tx.scalar(select(releases.c.manifest).where(releases.c.id == release))) is None:
        raise NotFound(f"There is no release {release}.")
    stored = (blob_table.c.scope == blobs.SHARED) & (blob_table.c.digest == release_files.c.digest)
    query = select(release_files.c.path, blob_table.c.content).join(blob_table, stored)
    files = {row.path: row.content for row in tx.execute(query.where(release_files.c.release == release))}
    return Release.from_manifest(manifest, files)


def start_of(conversation: str, release: Release, follows: str = "") -> Start:
    return Start(
        conversation=conversation,
        release=release.id,
        agent=release.agent.name,
        rules=rules_of(release),
        nonce=str(uuid.uuid4()),
        follows=follows,
        version=int(LATEST),
    )


class Releases:
    """Keeps the most recently used releases in memory. They never change, so they never go stale."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cached: LruCache[str, Release] = LruCache(_CACHED)

    async def get(self, release: str) -> Release:
        if (found := self._cached.get(release)) is None:
            loaded = await self._store.read(load, release)
            found = self._cached.get(release) or self._cached.put(release, loaded)
        return found

    async def current(self, agent: str | None = None) -> Release:
        return await self.get(await self._store.read(current, agent))

    async def of(self, release: str | None, agent: str | None) -> Release:
        """The release that a conversation is on, or for a new one its agent's current release."""
        return await (self.get(release) if release else self.current(agent))
