"""`playcall serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from playcall.cli import settings
from playcall.cli.settings import TemporalSettings, listed, open_store, setting
from playcall.core.errors import SetupError

if TYPE_CHECKING:
    from playcall.gateway.auth.oidc import Provider
    from playcall.gateway.auth.permissions import Role
    from playcall.store.store import Store

_OIDC = "OpenID Connect"
_GRPC = "gRPC"
_RATES = "Limits for a minute; 0 is none"


@settings.with_temporal
def serve(
    host: Annotated[str, setting("host", "ADDRESS", "Listen here; 0.0.0.0 is every address.")] = "127.0.0.1",
    port: Annotated[int, setting("port", "PORT", "0 takes a free one.", min=0, max=65535)] = 8000,
    hosts: Annotated[
        list[str] | None, setting("allowed-hosts", "NAME,...", "The Host names that requests may use.")
    ] = None,
    origins: Annotated[
        list[str] | None, setting("allowed-origins", "URL,...", "Sites whose pages may call it.")
    ] = None,
    turn_timeout: Annotated[
        float, setting("turn-timeout", "SECONDS", "How long a caller waits for a reply.", min=1)
    ] = 300,
    task_timeout: Annotated[
        float,
        setting(
            "task-timeout", "SECONDS", "How long until a dead worker's turns move to another.", min=1, max=120
        ),
    ] = 3,
    agent: Annotated[
        Path | None, setting("agent", "DIR", "A draft for authors to edit.", exists=True, file_okay=False)
    ] = None,
    grace: settings.Grace = 30,
    drain: Annotated[
        float,
        setting("drain", "SECONDS", "How long it keeps serving at shutdown, while /healthz fails.", min=0),
    ] = 0,
    per_credential: Annotated[
        int, setting("rate-credential", "N", "Requests with one key or JWT.", _RATES, min=0)
    ] = 60_000,
    per_conversation: Annotated[
        int, setting("rate-conversation", "N", "Turns in one conversation.", _RATES, min=0)
    ] = 600,
    per_customer: Annotated[
        int, setting("rate-customer", "N", "Turns with a customer's token.", _RATES, min=0)
    ] = 30,
    monitor_port: settings.MonitorPort = None,
    monitor_host: settings.MonitorHost = "127.0.0.1",
    issuer: Annotated[str, setting("oidc-issuer", "URL", "Accept this provider's JWTs.", _OIDC)] = "",
    audience: Annotated[str, setting("oidc-audience", "AUD", "The audience they must have.", _OIDC)] = "",
    roles: Annotated[
        str, setting("oidc-roles", "VALUE=ROLE,...", "What values of the roles claim stand for.", _OIDC)
    ] = "",
    name_claim: Annotated[
        str, setting("oidc-name-claim", "CLAIM", "The claim that names the caller.", _OIDC)
    ] = "sub",
    roles_claim: Annotated[
        str, setting("oidc-roles-claim", "CLAIM", "The claim that lists roles.", _OIDC)
    ] = "roles",
    queues_claim: Annotated[
        str, setting("oidc-queues-claim", "CLAIM", "The claim that lists queues.", _OIDC)
    ] = "queues",
    skills_claim: Annotated[
        str, setting("oidc-skills-claim", "CLAIM", "The claim that lists skills.", _OIDC)
    ] = "skills",
    grpc_port: Annotated[
        int | None, setting("grpc-port", "PORT", "Serve Google's gRPC APIs too.", _GRPC, min=0, max=65535)
    ] = None,
    grpc_certificate: Annotated[
        Path | None, setting("grpc-certificate", "FILE", "Speak TLS, with this PEM chain.", _GRPC)
    ] = None,
    grpc_key: Annotated[Path | None, setting("grpc-key", "FILE", "The certificate's PEM key.", _GRPC)] = None,
    data: settings.Data = None,
    database: settings.Database = None,
    task_queue: settings.TaskQueue = settings.DEFAULT_TASK_QUEUE,
    *,
    server: TemporalSettings,
) -> None:
    """Serve the API and the console, to callers with a credential only. Start as many as you need."""
    import asyncio
    from contextlib import AsyncExitStack

    from playcall.api.app import create_app
    from playcall.api.guard import hosts_for, origin_of
    from playcall.cli.monitor import monitoring
    from playcall.cli.running import run
    from playcall.cli.serving import address_of, listen, serving
    from playcall.console.app import add_console
    from playcall.core.logs import configure_logging, log
    from playcall.core.traces import tracing
    from playcall.dialogflow.rest import google_routes
    from playcall.gateway.auth.authentication import Authenticator
    from playcall.gateway.auth.sign_ins import SignIns
    from playcall.gateway.client import Playcall
    from playcall.gateway.dispatch import Tuning
    from playcall.gateway.rate_limits import Rates, RequestMonitor

    grpc_tls = (grpc_certificate, grpc_key) if grpc_certificate and grpc_key else None
    if (grpc_certificate or grpc_key) and (grpc_tls is None or grpc_port is None):
        raise SetupError("TLS for gRPC needs all of --grpc-port, --grpc-certificate and --grpc-key.")
    provider = None
    if issuer or audience or roles:
        from playcall.gateway.auth.oidc import OidcSettings, Provider

        provider = Provider(
            OidcSettings(
                issuer=issuer.strip(),
                audience=audience.strip(),
                name_claim=name_claim,
                roles_claim=roles_claim,
                queues_claim=queues_claim,
                skills_claim=skills_claim,
                roles=_role_map(roles),
            )
        )
    names, sites = hosts_for(host, listed(hosts)), [origin_of(origin) for origin in listed(origins)]
    tuning = Tuning(task_queue=task_queue, task_timeout=task_timeout, turn_timeout=turn_timeout)
    rates = Rates(credential=per_credential, conversation=per_conversation, customer=per_customer)

    async def work() -> None:
        async with open_store(data, database) as store:
            await _check_callers(store, provider)
            authenticate, monitor = Authenticator(store, provider), RequestMonitor(rates, tracer)
            async with Playcall.over(await server.connect(), store, tuning, monitor) as playcall:
                app = create_app(playcall, authenticate=authenticate, hosts=names, origins=sites)
                add_console(app, playcall, sign_ins=SignIns(store, authenticate), folder=agent, origins=sites)
                app.router.routes += google_routes(playcall, authenticate)
                async with (
                    monitoring(monitor_host, monitor_port, store, playcall.check_ready),
                    serving(tracer.linking(app) if tracer else app, listener, grace),
                    AsyncExitStack() as more,
                ):
                    addresses = {"url": f"http://{address_of(listener)}"}
                    addresses["console"] = f"{addresses['url']}/console/"
                    if grpc_port is not None:
                        from playcall.dialogflow.grpc_server import serving_grpc

                        addresses["grpc"] = await more.enter_async_context(
                            serving_grpc(playcall, authenticate, host, grpc_port, grpc_tls, grace)
                        )
                    log.info("gateway started", **addresses, task_queue=task_queue)
                    try:
                        await asyncio.Event().wait()
                    finally:
                        monitor.stopping = True
                        log.info("gateway stopping", drain=drain, grace=grace)
                        await asyncio.sleep(drain)
                        authenticate.end_streams()

    configure_logging()
    with listen(port, host) as listener, tracing("playcall-gateway") as tracer:
        run(work())


async def _check_callers(store: "Store", provider: "Provider | None") -> None:
    """A gateway that nobody can call yet still starts, since a key works as soon as it is made."""
    from playcall.core.logs import log
    from playcall.store.access.credentials import all_keys

    if provider:
        await provider.refresh()
    elif not any(key.status == "active" for key in await store.read(all_keys)):
        log.warning(
            "There is no API key, so every call will be refused. Make the first, on the same database, "
            "with `playcall keys create NAME --role admin`."
        )


def _role_map(text: str) -> "dict[str, frozenset[Role]]":
    from playcall.gateway.auth.permissions import staff_role

    mapped: dict[str, frozenset[Role]] = {}
    for pair in listed([text]):
        value, _, role = pair.rpartition("=")
        if not (value := value.strip()):
            raise SetupError(f"--oidc-roles takes pairs such as support-leads=supervisor, not {pair}.")
        mapped[value] = mapped.get(value, frozenset()) | {staff_role(role)}
    return mapped
