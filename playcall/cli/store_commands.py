"""Lets a command be a coroutine that is given the open store, or a client on it."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playcall.cli import settings
from playcall.cli.account import local_principal
from playcall.cli.data_folder import DEFAULT_DATA

if TYPE_CHECKING:
    from playcall.gateway.client import Playcall
    from playcall.store.store import Store


@dataclass(frozen=True, repr=False)
class StoreOptions:
    data: settings.Data = None
    database: settings.Database = None

    @property
    def folder(self) -> Path:
        return self.data or DEFAULT_DATA

    def open(self, *, migrate: bool = False) -> AbstractAsyncContextManager["Store"]:
        return settings.open_store(self.data, self.database, migrate=migrate)

    @asynccontextmanager
    async def connect(
        self,
        server: settings.TemporalSettings,
        task_queue: str = settings.DEFAULT_TASK_QUEUE,
        by: str | None = None,
    ) -> AsyncIterator["Playcall"]:
        """A client that acts as `by`, or else as the local account."""
        from playcall.gateway.client import Playcall
        from playcall.gateway.dispatch import Tuning

        async with self.open() as store:
            server, task_queue = server.beside(self.data, self.database, task_queue)
            temporal = await server.connect()
            async with Playcall.over(temporal, store, Tuning(task_queue=task_queue)) as playcall:
                yield playcall.acting_as(local_principal(by))


def with_store(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Offers --data and --database in place of the command's first parameter, which gets them as one value."""
    first, *_ = inspect.signature(command).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        settings.run_briefly(command(**given))

    return settings.with_options(run, first, StoreOptions)
