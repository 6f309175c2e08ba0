"""The settings that the production commands share. Each is an option and a PLAYCALL_* variable."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playcall.cli import data_folder
from playcall.core.errors import SetupError

if TYPE_CHECKING:
    from temporalio.client import Client
    from temporalio.service import TLSConfig

    from playcall.store.store import Store

DEFAULT_TEMPORAL = "127.0.0.1:7233"
DEFAULT_TASK_QUEUE = "playcall"


def setting(name: str, metavar: str | None, text: str, panel: str | None = None, **more: Any) -> Any:
    variable = f"PLAYCALL_{name.upper().replace('-', '_')}"
    return typer.Option(
        f"--{name}", envvar=variable, metavar=metavar, help=text, rich_help_panel=panel, **more
    )


def _pem(name: str, text: str) -> Any:
    return setting(name, "FILE", text, "Temporal", exists=True, dir_okay=False)


Data = Annotated[
    Path | None, setting("data", "DIR", "The folder with the SQLite database; by default .playcall.", "Store")
]
Database = Annotated[str | None, setting("database", "URL", "A database URL, instead of --data.", "Store")]
TaskQueue = Annotated[
    str,
    setting(
        "task-queue",
        "NAME",
        "The same for all processes of one database, and different for any other.",
        "Temporal",
    ),
]
Grace = Annotated[int, setting("grace", "SECONDS", "How long work under way may take at shutdown.", min=0)]
MonitorPort = Annotated[
    int | None,
    setting("monitor-port", "PORT", "Serve /metrics, /healthz and /livez.", "Monitor", min=0, max=65535),
]
MonitorHost = Annotated[
    str,
    setting(
        "monitor-host", "ADDRESS", "Where the monitor port listens. It asks for no credential.", "Monitor"
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def listed(given: Iterable[str] | None) -> list[str]:
    """The values of an option that is repeated, or has commas."""
    return [item.strip() for each in given or () for item in each.split(",") if item.strip()]


@asynccontextmanager
async def open_store(
    data: Path | None, database: str | None, *, migrate: bool = False
) -> AsyncIterator["Store"]:
    """Without `migrate` a mistyped folder is an error, and not a new, empty database."""
    from playcall.store.store import Store

    if data and database:
        raise SetupError("Give either --data (PLAYCALL_DATA) or --database (PLAYCALL_DATABASE), not both.")
    if database and "://" not in database:
        raise SetupError("--database takes a URL, such as postgresql://host/name. For SQLite use --data DIR.")
    folder = data or data_folder.DEFAULT_DATA
    if not database and not (folder / data_folder.STORE).is_file():
        if not migrate:
            raise SetupError(
                f"There is no database in {folder}. Name yours with --data DIR or --database URL, "
                "or create one with `playcall migrate`."
            )
        with data_folder.claimed(folder):
            pass
    async with Store.open(database or folder / data_folder.STORE, migrate=migrate) as store:
        yield store


@dataclass(frozen=True, repr=False)
class TemporalSettings:
    """Each field is an option of the commands that have `with_temporal`."""

    address: Annotated[
        str | None,
        setting("temporal", "HOST:PORT", f"The server; by default {DEFAULT_TEMPORAL}.", "Temporal"),
    ] = None
    namespace: Annotated[str, setting("temporal-namespace", "NAME", "The namespace.", "Temporal")] = "default"
    tls: Annotated[
        bool, setting("temporal-tls", None, "Use TLS, as a key or certificate implies.", "Temporal")
    ] = False
    authority: Annotated[
        Path | None, _pem("temporal-ca", "Trust this authority instead of the system's.")
    ] = None
    certificate: Annotated[
        Path | None, _pem("temporal-cert", "The client's certificate, for mutual TLS.")
    ] = None
    private_key: Annotated[Path | None, _pem("temporal-key", "That certificate's private key.")] = None
    api_key: Annotated[
        str | None, setting("temporal-api-key", "KEY", "Prefer the variable: `ps` shows options.", "Temporal")
    ] = None

    async def connect(self) -> "Client":
        """Fails now, and with the cause, if the namespace cannot be used."""
        from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
        from temporalio.service import RPCError

        from playcall.temporal.connection import connect_temporal

        address, api_key = self.address or DEFAULT_TEMPORAL, (self.api_key or "").strip() or None
        client = await connect_temporal(address, namespace=self.namespace, tls=self._tls(), api_key=api_key)
        try:
            await client.workflow_service.describe_namespace(
                DescribeNamespaceRequest(namespace=self.namespace)
            )
        except RPCError as error:
            raise SetupError(
                f"Temporal at {address} refuses the namespace {self.namespace}: {error}"
            ) from error
        return client

    def beside(
        self, data: Path | None, database: str | None, task_queue: str
    ) -> tuple["TemporalSettings", str]:
        """An embedded stack's conversations are in its own Temporal. Any other would report them as lost."""
        folder = data or data_folder.DEFAULT_DATA
        if not database and (running := data_folder.running_temporal(folder)):
            return TemporalSettings(running[0]), running[1]
        if not (database or self.address) and (folder / data_folder.TEMPORAL).exists():
            raise SetupError(
                f"The stack of {folder} is not running. Start it with `playcall dev`, then try again."
            )
        return self, task_queue

    def _tls(self) -> "TLSConfig | bool":
        from temporalio.service import TLSConfig

        if bool(self.certificate) != bool(self.private_key):
            raise SetupError("Give --temporal-cert and --temporal-key together.")
        files = (self.authority, self.certificate, self.private_key)
        if not any(files):
            return self.tls or bool(self.api_key)
        authority, certificate, private_key = (file.read_bytes() if file else None for file in files)
        return TLSConfig(
            server_root_ca_cert=authority, client_cert=certificate, client_private_key=private_key
        )


def with_options(command: Callable[..., None], name: str, group: type) -> Callable[..., None]:
    """Offers the fields of `group` as options in place of the parameter `name`, which gets them as one value."""
    own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
    options = inspect.signature(group).parameters

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        gathered = group(**{option: given.pop(option) for option in options})
        command(**{name: gathered}, **given)

    gathering.__signature__ = inspect.Signature([*own, *options.values()])  # type: ignore[attr-defined]
    return gathering


def with_temporal(command: Callable[..., None]) -> Callable[..., None]:
    return with_options(command, "server", TemporalSettings)


def run_briefly(command: Coroutine[Any, Any, None]) -> None:
    """For a command that ends by itself, being cut short by a signal is a failure."""
    from playcall.cli.running import run

    if status := run(command):
        raise typer.Exit(status)
