"""What authors do with a draft of an agent: edit its files, try it, and deploy it.

The draft is a folder that the gateway can reach. Without one it is the deployed release, which cannot be edited.
"""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from playcall.authoring import editing
from playcall.authoring.editing import DefinitionFile
from playcall.authoring.findings import CheckReport
from playcall.authoring.folder import read_agent
from playcall.core.errors import BadInput, Conflict, NotFound
from playcall.engine.records.effects import ToolResult
from playcall.gateway.admin.operations import Operations
from playcall.gateway.auth.bearers import TOKEN_PREFIX, digest_of, new_credential, seal
from playcall.gateway.auth.permissions import Permission, Principal, Role
from playcall.gateway.companion.companion import Companion
from playcall.gateway.service import Backend, Service, new_id
from playcall.playbooks.release import Release
from playcall.store import releases
from playcall.store.access import credentials
from playcall.store.releases import SIMULATION, Releases
from playcall.store.store import Store

T = TypeVar("T")
Json = Mapping[str, Any]

SIMULATION_SECONDS = 4 * 3600


@dataclass(frozen=True)
class Draft:
    report: CheckReport
    paths: list[str]
    """Of the files that hold definitions."""
    deployed: bool
    """The draft is the release on which new conversations begin."""


@dataclass(frozen=True)
class Simulation:
    conversation: str
    token: str
    """Plays the customer and the human agent, in this conversation alone."""


async def staged_draft(backend: Backend, folder: Path | None) -> Release:
    """The draft's release, stored so that workers can load it, but not deployed."""
    release = _usable(await _report(backend, folder))
    await backend.store.write(releases.save, release)
    return release


class Studio(Service):
    def __init__(self, backend: Backend, principal: Principal, folder: Path | None) -> None:
        principal.require(Permission.AUTHOR)
        super().__init__(backend, principal)
        self._folder = folder

    async def draft(self) -> Draft:
        report = await _report(self._backend, self._folder)
        release = report.release
        if self._folder is None:
            return Draft(report, editing.only_definitions(_usable(report).files), deployed=True)
        deployed = False
        with suppress(NotFound):
            if release:
                deployed = release.id == await self._store.read(releases.current, release.agent.name)
        paths = await asyncio.to_thread(editing.definition_paths, self._folder)
        return Draft(report, paths, deployed)

    async def file(self, path: str) -> DefinitionFile:
        if self._folder is not None:
            return await asyncio.to_thread(editing.read_file, self._folder, path)
        files = (await self._backend.releases.current()).files
        if path not in editing.only_definitions(files):
            raise NotFound(f"The agent has no definition in a file {path}.")
        return await asyncio.to_thread(editing.file_of, path, files[path])

    async def save_text(self, path: str, version: str | None, text: str) -> str:
        """Raises `Conflict` unless the file is still at `version`. None makes a new file."""
        return await self._edit(editing.save_text, path, version, text)

    async def save_value(self, path: str, version: str | None, value: Any) -> str:
        return await self._edit(editing.save_value, path, version, value)

    async def remove(self, path: str, version: str) -> None:
        await self._edit(editing.remove, path, version)

    async def deploy(self, seen: str) -> None:
        """Deploy the draft, provided that it is still the release that the author has seen."""
        release = _usable(await _report(self._backend, self._folder))
        if release.id != seen:
            raise Conflict("The draft has been changed meanwhile. Look at it again before you deploy it.")
        await Operations(self._backend, self.principal).deploy(release)

    async def try_tool(
        self, tool: str, action: str, arguments: Json, parameters: Json, *, confirm: bool
    ) -> ToolResult:
        companion = self._companion(await staged_draft(self._backend, self._folder), self.principal)
        return await companion.try_tool(tool, action, arguments, confirm=confirm, parameters=parameters)

    async def simulate(self, profile: str, language: str, trusted: Json) -> Simulation:
        """Start a conversation with no bot and no ticket, on a copy of the draft that sends no webhooks."""
        draft, author = _usable(await _report(self._backend, self._folder)), self.principal
        agent = draft.agent.model_copy(update={"notify": []})
        release = draft.model_copy(update={"id": draft.id + SIMULATION, "agent": agent})
        await self._store.write(releases.save, release)
        conversation, token = f"simulation-{new_id()}", new_credential(TOKEN_PREFIX)
        expires_at = min(time.time() + SIMULATION_SECONDS, author.expires_at or math.inf)
        tester = Principal(
            name=author.name,
            roles=frozenset({Role.CLIENT, Role.AGENT}),
            conversation=conversation,
            key=author.key,
            expires_at=expires_at,
        )
        companion = self._companion(release, tester)
        await companion.start(conversation, profile=profile, language=language, trusted=trusted)
        await self._store.write(credentials.add_token, digest_of(token), expires_at, seal(token, tester))
        return Simulation(conversation, token)

    def _companion(self, release: Release, principal: Principal) -> Companion:
        return Companion(replace(self._backend, releases=_AsIfDeployed(self._store, release)), principal)

    async def _edit(self, change: Callable[..., T], *arguments: Any) -> T:
        if self._folder is None:
            raise Conflict("This is the deployed release. To edit a draft, start `serve` with `--agent DIR`.")
        return await asyncio.to_thread(change, self._folder, *arguments)


class _AsIfDeployed(Releases):
    def __init__(self, store: Store, release: Release) -> None:
        super().__init__(store)
        self._release = release

    async def current(self, agent: str | None = None) -> Release:
        return self._release


async def _report(backend: Backend, folder: Path | None) -> CheckReport:
    if folder is None:
        return CheckReport((), await backend.releases.current())
    return await asyncio.to_thread(read_agent, folder)


def _usable(report: CheckReport) -> Release:
    if report.release is None:
        first = report.errors[0]
        raise BadInput(f"Fix the draft's errors first. {first.file}, line {first.line}: {first.message}")
    return report.release
