"""The port on which a worker or gateway reports its health and its metrics, apart from what customers reach."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from playcall.api.errors import problem
from playcall.api.guard import SameSiteGuard, hosts_for
from playcall.cli.serving import address_of, listen, serving
from playcall.core import metrics
from playcall.core.errors import Unavailable
from playcall.core.logs import log
from playcall.store import incidents, ticket_views
from playcall.store.metrics import tally
from playcall.store.store import Store

_GAUGE_SECONDS = 2


@asynccontextmanager
async def monitoring(
    host: str, port: int | None, store: Store, check_ready: Callable[[], Awaitable[None]]
) -> AsyncIterator[None]:
    if port is None:
        yield
        return

    async def alive(request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def ready(request: Request) -> Response:
        try:
            await check_ready()
        except Unavailable as error:
            return problem(error)
        return await alive(request)

    async def scrape(request: Request) -> Response:
        with suppress(TimeoutError, Unavailable):  # The rest matters most while the database is down.
            async with asyncio.timeout(_GAUGE_SECONDS):
                await _read_gauges(store)
        return Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    app = Starlette(routes=[Route("/livez", alive), Route("/healthz", ready), Route("/metrics", scrape)])
    store.tally = tally
    with listen(port, host, "--monitor-port") as listener:
        async with serving(SameSiteGuard(app, hosts_for(host, ()), ()), listener):
            log.info("monitoring", monitor=f"http://{address_of(listener)}")
            yield


async def _read_gauges(store: Store) -> None:
    loads, off = await store.read(lambda tx: (ticket_views.loads(tx, None), incidents.in_force(tx)))
    for gauge in (metrics.WAITING, metrics.OLDEST, metrics.SWITCHED_OFF):
        gauge.clear()
    for queue, load in loads.items():
        metrics.WAITING.labels(queue).set(load.waiting)
        metrics.OLDEST.labels(queue).set(time.time() - load.oldest if load.oldest else 0)
    for switch in off:
        metrics.SWITCHED_OFF.labels(switch.action, switch.target).set(1)
