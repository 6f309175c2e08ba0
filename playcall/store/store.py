"""Opens the database and runs transactions off the event loop.

The other modules of this package are plain functions of a `Transaction`, passed to `read` or `write`.
"""

import asyncio
import os
import random
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import msgspec
from sqlalchemy import URL, Connection, Engine, Row, Table, create_engine, event, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from playcall.core.errors import BadInput, SetupError, Unavailable
from playcall.store import postgres, schema
from playcall.store.keyring import Keyring
from playcall.store.live import Live, LiveEvent
from playcall.store.tables import encryption_keys

P = ParamSpec("P")
T = TypeVar("T")

_READERS = 4
_POSTGRES_WRITERS = 8
_PATIENCE = 20
_AWAY = "The database does not answer. Send the same id again later."
_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg", "sqlite")


class Waited(NamedTuple):
    """A person has taken a ticket."""

    queue: str
    seconds: float


class Transaction:
    def __init__(self, connection: Connection, keys: Keyring) -> None:
        self.connection = connection
        self.keys = keys
        self.execute = connection.execute
        self.scalar = connection.scalar
        self.events: list[tuple[str, LiveEvent]] = []
        """Published once the transaction has committed."""
        self.tallies: list[object] = []
        """Journal events and queue waits, given to `Store.tally` once the transaction has committed."""

    def insert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that can say what happens on a conflict."""
        return sqlite.insert(table) if self.connection.dialect.name == "sqlite" else postgresql.insert(table)


def record_of(row: Row[Any], kind: type[T]) -> T:
    """A record made of the row's columns of the same names."""
    return msgspec.convert(dict(zip(map(str, row._fields), row, strict=True)), kind)


class Store:
    def __init__(self, url: URL, environ: Mapping[str, str]) -> None:
        self.live = Live()
        self.environ = environ
        """The settings that it was opened with."""
        self.keys = Keyring.from_environ(environ)
        self.patience: float = 0
        """Seconds for which a transaction waits for a database that is away."""
        self.tally: Callable[[list[object]], None] | None = None
        self.engine_version = 1
        """The version that conversations get. `engine_version.announcing` keeps it up to date."""
        self._sqlite = url.drivername == "sqlite"
        self.file = Path(url.database or "").absolute() if self._sqlite else None
        if self._sqlite:
            self._engine = self._reading = _sqlite_engine(url)
        else:
            self._engine = postgres.engine(url, _POSTGRES_WRITERS, writing=True)
            self._reading = postgres.engine(url, _READERS, writing=False)
        self._readers = ThreadPoolExecutor(_READERS, "store-read")
        self._writers = ThreadPoolExecutor(1 if self._sqlite else _POSTGRES_WRITERS, "store-write")

    @classmethod
    @asynccontextmanager
    async def open(
        cls, database: Path | str, environ: Mapping[str, str] = os.environ, *, migrate: bool = False
    ) -> AsyncIterator["Store"]:
        """`database` is a SQLite file or a PostgreSQL URL. With `migrate`, its schema is brought up to date."""
        store = cls(url := _url_of(database), environ)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(asyncio.to_thread, store._close)
            try:
                await store.write(_prepare, migrate)
            except (DBAPIError, Unavailable) as error:
                cause = error if isinstance(error, DBAPIError) else error.__cause__
                words = " ".join(str(getattr(cause, "orig", cause)).split())
                raise SetupError(f"Cannot open the database {url.database or url.host}: {words}") from None
            store.patience = _PATIENCE
            if not store._sqlite:
                from playcall.store.relay import Relay

                _, settings = store._engine.dialect.create_connect_args(store._engine.url)
                await stack.enter_async_context(Relay(store.live, store.keys, settings).running())
            yield store

    async def read(
        self, query: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._run(False, lambda tx: query(tx, *args, **kwargs))

    async def write(
        self, change: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._run(True, lambda tx: change(tx, *args, **kwargs))

    async def scrub(self) -> bool:
        """Write SQLite's files anew, without what has been deleted. False if a long read stood in the way.

        `secure_delete` is not enough: it misses the copies that rows leave behind as they move between pages.
        """

        def rewrite() -> bool:
            with self._engine.connect() as connection:
                connection.exec_driver_sql("VACUUM")
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

        return not self._sqlite or await asyncio.get_running_loop().run_in_executor(self._writers, rewrite)

    async def _run(self, writing: bool, work: Callable[[Transaction], T]) -> T:
        """A transaction that certainly did not commit is run again, so `work` must have no other effect."""
        loop, threads = asyncio.get_running_loop(), self._writers if writing else self._readers
        began, pause = loop.time(), 0.01
        while True:
            try:
                result, tx = await loop.run_in_executor(threads, self._transact, writing, work)
                break
            except DBAPIError as error:
                if self._sqlite or not (trouble := postgres.trouble(error)):
                    raise
                if trouble == "unfit":
                    raise BadInput("A value is too long or too large, or holds a NUL character.") from error
                if loop.time() - began >= (self.patience if trouble == "away" else _PATIENCE):
                    raise Unavailable(_AWAY) from error
            await asyncio.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 2, 0.5)
        for topic, live_event in tx.events:
            self.live.publish(topic, live_event)
        if self.tally:
            self.tally(tx.tallies)
        return result

    def _transact(self, writing: bool, work: Callable[[Transaction], T]) -> tuple[T, Transaction]:
        with (self._engine if writing else self._reading).connect() as connection:
            if self._sqlite:  # A writer that takes the lock late fails at once instead of waiting.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
            tx = Transaction(connection, self.keys)
            result = work(tx)
            try:
                connection.commit()
            except DBAPIError as error:
                if writing and error.connection_invalidated:  # It may have committed.
                    raise Unavailable(_AWAY) from error
                raise
            return result, tx

    def _close(self) -> None:
        self._readers.shutdown()
        self._writers.shutdown()
        self._engine.dispose()
        self._reading.dispose()


def _prepare(tx: Transaction, migrate: bool) -> None:
    """A missing key stops the start, and not some customer's turn later."""
    (schema.migrate if migrate else schema.require)(tx.connection)
    tx.keys.require(tx.execute(select(encryption_keys.c.id)).scalars().all())
    if tx.keys.ids:
        tx.execute(tx.insert(encryption_keys).on_conflict_do_nothing(), {"id": tx.keys.ids[0]})


def _url_of(database: Path | str) -> URL:
    if "://" not in (name := str(database)):
        return URL.create("sqlite", database=name)
    with suppress(ArgumentError, ValueError):  # These may quote the password, as may a misread host's name.
        url = make_url(name.strip())
        if url.drivername in _SCHEMES and name.count("@") <= 1:
            return url
    raise SetupError(
        "The database is a SQLite file or a URL such as postgresql://user:password@host:5432/name. "
        "Write an @ in the user or the password as %40."
    )


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(
        url,
        connect_args={"timeout": 30, "isolation_level": None},
        hide_parameters=True,  # Errors must not quote what customers wrote.
        pool_size=_READERS + 1,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        # FULL, because a ledger row lost in a power cut would let a write be sent twice.
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")

    return engine
