"""What is particular to PostgreSQL: its connections, and the meaning of its errors."""

from typing import Any, Literal

from sqlalchemy import URL, Engine, Integer, create_engine, event
from sqlalchemy.dialects.postgresql.psycopg import PGCompiler_psycopg
from sqlalchemy.exc import DataError, DBAPIError, OperationalError

# A server that vanishes without closing its connections is noticed in about 15 s.
_DEFAULTS = {
    "application_name": "playcall",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}
# A ledger row lost in a crash would let a write be sent twice, and a frozen process must give up its locks.
_FOR_WRITERS = """SELECT set_config('idle_in_transaction_session_timeout', '10s', false), CASE
WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', false) END"""

Trouble = Literal["contended", "away", "unfit"]
# By how their SQLSTATEs begin. A server also counts as away (unavailable) while it is full, or no longer the primary.
_TROUBLES: dict[Trouble, tuple[str, ...]] = {
    "contended": ("40001", "40P01"),
    "away": ("08", "53", "57", "25006", "25P03"),
    "unfit": ("22", "54000"),
}


class _Compiler(PGCompiler_psycopg):
    def render_bind_cast(self, type_: Any, dbapi_type: Any, sqltext: str) -> str:
        """Uncast, a caller's cursor past 32 bits finds nothing, as on SQLite, instead of failing."""
        if isinstance(dbapi_type, Integer):
            return sqltext
        return str(super().render_bind_cast(type_, dbapi_type, sqltext))  # type: ignore[no-untyped-call]


def engine(url: URL, connections: int, *, writing: bool) -> Engine:
    """Writers lock the rows that they depend on. Readers see one instant, as they do on SQLite."""
    made = create_engine(
        url.set(drivername="postgresql+psycopg", query={**_DEFAULTS, **url.query, "client_encoding": "utf8"}),
        hide_parameters=True,
        pool_size=connections,
        isolation_level="READ COMMITTED" if writing else "REPEATABLE READ",
        use_native_hstore=False,
    )
    made.dialect.statement_compiler = _Compiler
    if writing:

        @event.listens_for(made, "connect")
        def configure(connection: Any, _record: object) -> None:
            connection.execute(_FOR_WRITERS)
            connection.commit()

        @event.listens_for(made, "handle_error")
        def leave_a_standby(context: Any) -> None:
            """After a fail-over only new connections find the primary."""
            context.is_disconnect |= getattr(context.original_exception, "sqlstate", None) == "25006"

    return made


def trouble(error: DBAPIError) -> Trouble | None:
    if state := getattr(error.orig, "sqlstate", None):
        return next((name for name, states in _TROUBLES.items() if state.startswith(states)), None)
    if isinstance(error, DataError):
        return "unfit"
    return "away" if error.connection_invalidated or isinstance(error, OperationalError) else None
