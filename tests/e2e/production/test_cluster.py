"""Two gateways and two workers, as real processes on PostgreSQL, with a collector of traces."""

import asyncio
import json
import signal
from contextlib import AsyncExitStack

import httpx
from httpx_sse import aconnect_sse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from playcall.cli.serving import address_of, listen, serving
from playcall.engine.companion.records import Chunk
from playcall.gateway.client import Playcall
from playcall.gateway.dispatch import Tuning
from playcall.store.keyring import KEYS, generate_key
from playcall.store.store import Store
from playcall.temporal.connection import connect_temporal
from tests.support.callers import holding
from tests.support.companion import companion
from tests.support.engine import eventually, write_agent
from tests.support.model import Says, call, chunks, finish, streamed
from tests.support.shop import MockShop

CALLER = "0af7651916cd43dd8448eb211c80319c"


class Collector:
    def __init__(self):
        self.bodies, self.app = [], Starlette(routes=[Route("/v1/traces", self._take, methods=["POST"])])

    async def _take(self, request):
        self.bodies.append(await request.body())
        return Response()

    def spans(self):
        requests = map(ExportTraceServiceRequest.FromString, self.bodies)
        scopes = (scope for each in requests for group in each.resource_spans for scope in group.scope_spans)
        return [span for scope in scopes for span in scope.spans]


def held_back(text, until):
    """An answer that ends only once its tokens have been seen."""

    async def events():
        for event in chunks(Says(text))[:-3]:
            yield event
        await until.wait()
        yield "".join(chunks(Says(text))[-3:])

    return streamed(events())


def total(texts, name, **labels):
    families = (family for text in texts for family in text_string_to_metric_families(text))
    samples = (
        sample for family in families for sample in family.samples if sample.name == f"playcall_{name}"
    )
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


async def test_a_conversation_crosses_every_process(deployed, postgres, temporal_address):
    cli, shop, collector, id = deployed, MockShop(), Collector(), deployed.environ["PLAYCALL_TASK_QUEUE"]
    async with AsyncExitStack() as stack:
        for variable, app in (("SHOP_URL", shop.app), ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.app)):
            cli.environ[variable] = f"http://{address_of(listener := listen())}"
            await stack.enter_async_context(serving(app, listener))
        cli.environ |= {"PLAYCALL_DATABASE": await postgres.database(empty=True), KEYS: generate_key()}
        cli.environ |= {"PLAYCALL_DRAIN": "1", "PLAYCALL_FALLBACK_MODEL": "openai:spare"}
        assert "Run `playcall migrate`" in (await cli.run("serve", status=1)).err
        await cli.run("migrate")
        processes = [await cli.start(command) for command in ("serve", "serve", "worker", "worker")]
        await cli.run("deploy", str(write_agent(cli.folder / "shop", companion())))
        for process in processes:
            await process.shows("(gateway|worker) started")
        urls = [(await process.shows(r'"url": "(\S+)"'))[1] for process in processes[:2]]
        monitors = [(await process.shows(r'"monitor": "(\S+)"'))[1] for process in processes]

        store = await stack.enter_async_context(Store.open(cli.environ["PLAYCALL_DATABASE"], cli.environ))
        temporal = await connect_temporal(temporal_address, environ=cli.environ)
        playcall = await stack.enter_async_context(Playcall.over(temporal, store, Tuning(task_queue=id)))
        key = await playcall.keys.create("agent1", roles=["admin"])
        http = httpx.AsyncClient(headers=holding(key.secret), timeout=60, trust_env=False)
        await stack.enter_async_context(http)
        path = f"conversations/{id}"

        async def ask(gateway, method, route, **body):
            response = await http.request(method, f"{urls[gateway]}/v1/{route}", json=body or None)
            assert response.is_success, response.text
            return response.json() if response.content else None

        async def health():
            return [(await http.get(f"{monitor}/healthz")).status_code for monitor in monitors]

        async def all_ready():
            return await health() == [200] * 4

        await eventually(all_ready)

        # Tokens reach a gateway from a worker while the model is still answering.
        seen, tokens = asyncio.Event(), ""
        cli.model.answers(call("createRefund", order_id="A-1"), held_back("Your walrus is refunded.", seen))
        turn = {
            "json": {"text": "Refund my walrus"},
            "headers": {"traceparent": f"00-{CALLER}-{'1' * 16}-01"},
        }
        async with aconnect_sse(http, "POST", f"{urls[0]}/v1/{path}/turns/stream", **turn) as source:
            async for event in source.aiter_sse():
                tokens += event.json().get("text", "") if event.event == "token" else ""
                if tokens == "Your walrus is refunded.":
                    seen.set()

        # A turn waits for the database to come back.
        cli.model.answers(Response(status_code=503), finish("ESCALATED", "Wants a person."))
        await postgres.stop(crash=True)
        try:
            waiting = asyncio.create_task(ask(1, "POST", f"{path}/turns", text="A person, please"))
            assert (
                (await http.get(f"{monitors[2]}/healthz"))
                .json()["error"]["message"]
                .startswith("The database")
            )
            assert (await http.get(f"{monitors[2]}/livez")).status_code == 200
        finally:
            await postgres.start()
        assert (await waiting)["owner"] == "queue"

        ticket = (await ask(0, "POST", "tickets/next"))["ticket"]["id"]
        await ask(1, "POST", f"tickets/{ticket}/reply", text="A person here.")
        heard = asyncio.Event()
        cli.model.companion = lambda asked: held_back("Thirty days.", heard) if "How long" in asked else ""
        async for item in playcall.companion.ask(id, "How long for returns?"):
            if isinstance(item, Chunk):
                heard.set()
        assert item.text == "Thirty days."
        await ask(0, "POST", f"tickets/{ticket}/resolve", summary="Done.")

        async def found():
            return [each["id"] for each in (await ask(1, "POST", "search", text="walrus"))["conversations"]]

        assert await eventually(found) == [id]
        assert "openai:spare" in json.dumps(await ask(0, "GET", f"{path}/audit"))
        await ask(1, "POST", f"{path}/erase", reason="Asked.")
        assert (await found(), (await ask(0, "GET", f"{path}/messages"))["messages"]) == ([], [])
        assert (await ask(1, "GET", "audit/verification"))["faults"] == []
        assert len(shop.refunds) == 1

        texts = [(await http.get(f"{monitor}/metrics")).text for monitor in monitors]
        assert total(texts, "turn_seconds_count", outcome="answered") == 2
        assert total(texts, "model_call_seconds_count", outcome="unavailable") == 1
        assert total(texts, "model_tokens_total", model="openai:spare", kind="input") >= 100
        assert total(texts, "tool_call_seconds_count", tool="orders", status="ok") == 1
        assert total(texts, "escalations_total", queue="default", cause="escalated") == 1
        assert total(texts, "queue_wait_seconds_count") == total(texts, "conversations_ended_total") == 1
        assert (await http.get(f"{urls[0]}/metrics")).status_code == 404

        # A first turn's Update may reach its playbook after the model call has begun, and then needs another worker.
        cli.model.script = lambda asked: "Hello."
        await ask(0, "POST", f"{path}-last/turns", text="Hi")
        # Readiness drops first, while requests are still served.
        cli.model.script = lambda asked: held_back("Just in time.", stopped)
        stopped, before = asyncio.Event(), len(cli.model.asked)
        last = asyncio.create_task(ask(0, "POST", f"{path}-last/turns", text="Hello"))
        await eventually(lambda: len(cli.model.asked) > before)
        for process in processes:
            process.process.send_signal(signal.SIGTERM)
        await processes[0].shows("gateway stopping")
        assert "stopping" in (await http.get(f"{monitors[0]}/healthz")).text
        stopped.set()
        assert (await last)["messages"][0]["text"] == "Just in time."
        assert [await process.process.wait() for process in processes] == [0] * 4

    spans = collector.spans()
    (root,) = [span for span in spans if [link.trace_id.hex() for link in span.links] == [CALLER]]
    steps = sorted(
        (s for s in spans if s.parent_span_id == root.span_id), key=lambda s: s.start_time_unix_nano
    )
    assert [(step.name, step.trace_id) for step in steps] == [
        (n, root.trace_id) for n in ("think", "write", "think")
    ]
    logs = "".join(process.err for process in processes)
    assert id not in "".join(texts) and postgres.password not in logs
    assert "walrus" not in logs + postgres.log.read_text() and b"walrus" not in b"".join(collector.bodies)
