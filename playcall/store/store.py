"""Opens the database and runs transactions off the event loop.

The other modules of this package are plain functions of a `Transaction`, passed to `read` or `write`.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import msgspec
from sqlalchemy import URL, Connection, Engine, Row, Table, create_engine, event, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError

from playcall.playbooks.errors import SetupError
from playcall.store import schema
from playcall.store.keyring import Keyring
from playcall.store.live import Live, LiveEvent
from playcall.store.tables import encryption_keys

P = ParamSpec("P")
T = TypeVar("T")

_READERS = 4
_POSTGRES_WRITERS = 8


class Transaction:
    def __init__(self, connection: Connection, keys: Keyring) -> None:
        self.connection = connection
        self.keys = keys
        self.execute = connection.execute
        self.scalar = connection.scalar
        self.events: list[tuple[str, LiveEvent]] = []
        """Published once the transaction has committed."""

    def insert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that can say what happens on a conflict."""
        return sqlite.insert(table) if self.connection.dialect.name == "sqlite" else postgresql.insert(table)

    def hold_still(self) -> None:
        """Call it first, to have every statement see the same instant. On SQLite they always do."""
        if self.connection.dialect.name == "postgresql":
            self.connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")


def record_of(row: Row[Any], kind: type[T]) -> T:
    """A record made of the row's columns of the same names."""
    return msgspec.convert(dict(zip(map(str, row._fields), row, strict=True)), kind)


class Store:
    def __init__(self, engine: Engine, environ: Mapping[str, str]) -> None:
        self.live = Live()
        self.environ = environ
        """The settings that it was opened with."""
        self.keys = Keyring.from_environ(environ)
        self._engine = engine
        self._sqlite = engine.dialect.name == "sqlite"
        self.file = Path(engine.url.database or "").absolute() if self._sqlite else None
        self._readers = ThreadPoolExecutor(_READERS, "store-read")
        self._writers = ThreadPoolExecutor(1 if self._sqlite else _POSTGRES_WRITERS, "store-write")

    @classmethod
    @asynccontextmanager
    async def open(
        cls, database: Path | str, environ: Mapping[str, str] = os.environ
    ) -> AsyncIterator["Store"]:
        """`database` is a SQLite file or a database URL. The schema is created or migrated as needed."""
        store = cls(_engine(database), environ)
        try:
            try:
                await store.write(_prepare)
            except DatabaseError as error:
                raise SetupError(f"Cannot open the database {store._engine.url}: {error.orig}") from error
            yield store
        finally:
            await asyncio.to_thread(store._close)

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
        def transact() -> tuple[T, Transaction]:
            with self._engine.begin() as connection:
                if self._sqlite:  # A writer that takes the lock late fails at once instead of waiting.
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
                tx = Transaction(connection, self.keys)
                return work(tx), tx

        threads = self._writers if writing else self._readers
        result, tx = await asyncio.get_running_loop().run_in_executor(threads, transact)
        for topic, live_event in tx.events:
            self.live.publish(topic, live_event)
        return result

    def _close(self) -> None:
        self._readers.shutdown()
        self._writers.shutdown()
        self._engine.dispose()


def _prepare(tx: Transaction) -> None:
    """A missing key stops the start, and not some customer's turn later."""
    schema.upgrade(tx.connection)
    tx.keys.require(tx.execute(select(encryption_keys.c.id)).scalars().all())
    if tx.keys.ids:
        tx.execute(tx.insert(encryption_keys).on_conflict_do_nothing(), {"id": tx.keys.ids[0]})


def _engine(database: Path | str) -> Engine:
    # Errors must not quote what customers wrote.
    options: dict[str, Any] = {"hide_parameters": True, "pool_size": _READERS + _POSTGRES_WRITERS}
    try:
        name = str(database)
        url = make_url(name) if "://" in name else URL.create("sqlite", database=name)
        if url.get_backend_name() != "sqlite":
            return create_engine(url, **options)
        engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, **options)
    except (ArgumentError, ValueError):  # These may quote the password.
        raise SetupError("The database is a SQLite file or a URL such as postgresql://host/name.") from None
    except ImportError as error:
        raise SetupError(f"The database's driver, {error.name}, is not installed.") from error

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        # FULL, because a ledger row lost in a power cut would let a write be sent twice.
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")

    return engine
