"""Leaves conversations open on this release, for every later release to carry on.

    python -m tests.compatibility.record_open 0.2

Run it once for each release. It takes about a minute, and writes the folder `0.2-open`: Temporal's database,
Playcall's store, the agent, and what had happened in each conversation. A recording is never changed afterwards.
`test_open_conversations.py` needs a way to continue each scene below, under the same name.

`0.1-open` was made by this script, with its imports changed to the names of that time, in a checkout of commit
bfbe131 whose source was not modified.
"""

import asyncio
import gzip
import json
import logging
import os
import re
import shutil
import socket
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from temporalio.api.enums.v1 import EventType
from temporalio.api.namespace.v1 import NamespaceConfig
from temporalio.api.workflowservice.v1 import UpdateNamespaceRequest
from temporalio.client import Client

from playcall.cli.temporal import DYNAMIC_SETTINGS, temporal_server
from playcall.core.logs import configure_logging
from playcall.models.choice import choose_model, open_model
from playcall.store.store import Store
from playcall.temporal.converter import CONVERTER
from playcall.worker.worker import running_worker
from tests.support.engine import eventually, running_engine
from tests.support.model import call, finish

TASK_QUEUE = "playcall"
TASK_TIMEOUT = 10
"""Seconds. Each workflow keeps it for good, so it allows for a slow machine in a later test."""
FIFTY_YEARS = timedelta(days=50 * 365)
"""Every deadline, and Temporal's retention. The timers are real, but no test will see them fire."""
NEVER = f"{FIFTY_YEARS.days}d"
SOON = 30
"""Seconds until the one follow-up that falls due while nothing runs."""
TURNS_PER_RUN = 5

ORDERS = {"openapi": "../orders.openapi.yaml", "base_url": {"env": "SHOP_URL"}}
AGENT = {
    "agent.yaml": {
        "limits": {"turns_per_run": TURNS_PER_RUN, "client_tool_timeout": NEVER},
        "idle": {"close_after": NEVER},
    },
    "playbooks/steering.yaml": {
        "steps": "- Use ${TOOL: orders}, ${TOOL: locate}, ${FLOW: survey}, ${PLAYBOOK: returns} or "
        "${PLAYBOOK: careful_refund}.",
        "examples": [{"name": "greeting", "actions": [{"user": "Hi"}, {"agent": "Hello."}]}],
    },
    "playbooks/returns.yaml": {
        "waits": {"parcel": {"deadline": NEVER}},
        "follow_ups": {"check_in": {"after": NEVER}, "reminder": {"after": SOON}},
    },
    "playbooks/refund.yaml": {"outputs": {}},
    "playbooks/careful_refund.yaml": {
        "goal": "careful refund",
        "steps": "- Use ${TOOL: guarded_orders}.",
        "inputs": {"order_id": "string"},
    },
    "flows/survey.yaml": {
        "form": {"stars": {"entity": "sys.number", "ask": {"say": "How many stars?"}}},
        "routes": [{"when": "$page.params.status = FINAL", "say": "Thanks.", "end_flow": "OK"}],
    },
    "queues/default.yaml": {"quiet_after": NEVER},
    "tools/locate.yaml": {"description": "Where the customer is.", "function": {}, "read_only": True},
    "tools/orders.yaml": {
        "idempotent": True,
        "actions": {"createRefund": {"guards": {"approve": {"when": "amount > 100"}}}},
    },
    "tools/guarded_orders.yaml": ORDERS
    | {"actions": {"createRefund": {"guards": {"confirm": "Refund {order_id}?"}}}},
}


class Scene:
    """One conversation, about an order of its own."""

    def __init__(self, engine, name, order):
        self.engine, self.name, self.order = engine, name, order
        self.desk = engine.playcall.desk
        self.turns, self.unanswered = [], None
        self.over = asyncio.Event()

    def send(self, text):
        self.turns.append({"id": f"old-{len(self.turns) + 1}", "text": text})
        return self.engine.playcall.send(self.name, text, id=self.turns[-1]["id"])

    async def turn(self, text, *answers):
        self.engine.model.answers(*answers)
        return await self.send(text)

    async def begin(self):
        await self.turn("Hello", "Hello. How can I help?")
        await self.turn(
            f"It is about order {self.order}", call("getOrder", id=self.order), "I have found it."
        )

    async def enter_returns(self, *answers):
        return await self.turn("I want to return it", call("run_returns", order_id=self.order), *answers)

    async def stall(self, request):
        """As the model or the shop, answer only once the worker is dead."""
        await self.over.wait()
        return ""

    async def ticket(self):
        return await self.desk.ticket_of(self.name)

    async def summary(self):
        refunds = self.engine.shop.refunds
        return {
            "order": self.order,
            "turns": self.turns,
            "messages": [[line.by, line.text] for line in await self.engine.playcall.messages(self.name)],
            "tickets": [ticket.id] if (ticket := await self.ticket()) else [],
            "write_key": next((key for key, body in refunds if body["order_id"] == self.order), None),
        }


async def in_a_child(scene):
    await scene.enter_returns("Is it unused?")
    reply = await scene.turn("It is", call("run_refund", order_id=scene.order), "To your card?")
    assert reply.playbooks == ("steering", "returns", "refund")


async def awaiting_confirmation(scene):
    refund = call("createRefund", order_id=scene.order, amount=30)
    reply = await scene.turn("Refund it", call("run_careful_refund", order_id=scene.order), refund)
    assert reply.messages[-1].text == f"Refund {scene.order}?"


async def awaiting_approval(scene):
    await scene.enter_returns(call("createRefund", order_id=scene.order, amount=500))
    assert (await scene.ticket()).cause == "approval"


async def awaiting_an_event(scene):
    await scene.enter_returns(call("wait_for_parcel"), "Post it to us.")


async def awaiting_a_client_function(scene):
    assert (await scene.turn("Where is my nearest shop?", call("locate"))).tool_call


async def in_a_flow(scene):
    assert (await scene.turn("I want to rate you", call("run_survey"))).playbooks == ("steering", "survey")


async def in_a_queue(scene):
    assert (await scene.enter_returns(finish("ESCALATED", "Wants a person."))).owner == "queue"


async def with_a_person(scene):
    await in_a_queue(scene)
    ticket = await scene.desk.claim((await scene.ticket()).id)
    await scene.desk.reply(ticket.id, "I am looking into it.")
    assert (await scene.turn("Thank you")).owner == "person"


async def continued_as_new(scene):
    for number in range(TURNS_PER_RUN - 1):
        await scene.turn(f"Question {number}", f"Answer {number}.")
    history = await scene.engine.temporal.get_workflow_handle(f"playcall/{scene.name}/1").fetch_history()
    assert history.events[0].workflow_execution_started_event_attributes.continued_execution_run_id


async def follow_up_scheduled(scene):
    await scene.enter_returns(call("schedule_check_in"), "I will check in later.")


async def follow_up_due(scene):
    await scene.enter_returns(call("schedule_reminder"), "I will remind you.")


async def killed_in_a_model_call(scene):
    """Temporal has the turn only once the workflow task has been renewed, which takes most of its timeout."""
    handle = scene.engine.temporal.get_workflow_handle(f"playcall/{scene.name}/1")

    async def accepted():
        kinds = [event.event_type for event in (await handle.fetch_history()).events]
        return kinds.count(EventType.EVENT_TYPE_WORKFLOW_EXECUTION_UPDATE_ACCEPTED)

    async def is_accepted():
        return await accepted() > before

    before = await accepted()
    scene.engine.model.script = scene.stall
    scene.unanswered = asyncio.create_task(scene.send("Refund it"))
    await eventually(is_accepted)


async def killed_in_a_write(scene):
    scene.engine.shop.on_refund = scene.stall
    refund = call("createRefund", order_id=scene.order, amount=30)
    scene.unanswered = asyncio.create_task(scene.turn("Refund it", refund))
    await eventually(lambda: scene.engine.shop.refunds)


# The last three must still be under way when the worker is killed.
SCENES = (
    in_a_child,
    awaiting_confirmation,
    awaiting_approval,
    awaiting_an_event,
    awaiting_a_client_function,
    in_a_flow,
    in_a_queue,
    with_a_person,
    continued_as_new,
    follow_up_scheduled,
    follow_up_due,
    killed_in_a_model_call,
    killed_in_a_write,
)


async def connect(address):
    """By default a client's identity holds the name of its host."""
    return await Client.connect(address, data_converter=CONVERTER, identity="recorder")


async def run_worker(address, database):
    """Runs in a process of its own, which the recorder kills."""
    configure_logging(level=logging.WARNING)
    model = await open_model(choose_model("openai:scripted", os.environ), os.environ)
    temporal = await connect(address)
    async with (
        Store.open(database, migrate=True) as store,
        running_worker(temporal, store, model, task_queue=TASK_QUEUE),
    ):
        await asyncio.to_thread(sys.stdin.read)
        os._exit(0)


async def play(address, scratch):
    """Play every scene, kill the worker, and give a summary of each conversation."""
    temporal, retention = (
        await connect(address),
        NamespaceConfig(workflow_execution_retention_ttl=FIFTY_YEARS),
    )
    await temporal.workflow_service.update_namespace(
        UpdateNamespaceRequest(namespace="default", config=retention)
    )
    await asyncio.sleep(12)  # The server caches a namespace's settings.
    async with running_engine(temporal, scratch, task_queue=TASK_QUEUE, task_timeout=TASK_TIMEOUT) as engine:
        await engine.deploy(AGENT, worker=False)
        worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", __spec__.name, "--worker", address, str(engine.database)),
            env=os.environ | engine.environ,
            stdin=asyncio.subprocess.PIPE,
        )
        scenes = [Scene(engine, act.__name__, f"A-{101 + place}") for place, act in enumerate(SCENES)]
        try:
            for scene in scenes:
                await scene.begin()
            for scene, act in zip(scenes, SCENES, strict=True):
                await act(scene)
        finally:
            worker.kill()
            await worker.wait()
        for scene in scenes:
            scene.over.set()
            if scene.unanswered:
                assert scene.unanswered.cancel(), f"{scene.name} was answered before the worker was killed."
        return {scene.name: await scene.summary() for scene in scenes}


def save(target, name, data):
    host, folders = re.escape(socket.gethostname()), (Path.home(), Path.cwd(), tempfile.gettempdir())
    private = "|".join([rf"\d@{host}", rf"{host}:\w{{8}}-", *(re.escape(str(folder)) for folder in folders)])
    found = re.search(private.encode(), data)
    assert not found, f"{name} would give away {found[0]!r}."
    (target / name).write_bytes(gzip.compress(data, mtime=0))


async def record(target, scratch):
    # The server's own workflows would store the name of its host.
    DYNAMIC_SETTINGS.update({f"worker.{what}ScannerEnabled": "false" for what in ("history", "taskQueue")})
    async with temporal_server(scratch / "temporal.db") as address:
        conversations = await play(address, scratch)
    target.mkdir()
    with closing(sqlite3.connect(scratch / "temporal.db", isolation_level=None)) as database:
        # These hold the server's ports and its database's path. A later server has its own.
        database.executescript("DELETE FROM cluster_membership; DELETE FROM cluster_metadata_info")
        for table in ("task_queues", "task_queues_v2"):  # The server names its own after its host.
            database.execute(
                f"DELETE FROM {table} WHERE instr(task_queue_id, ?)", [f"{socket.gethostname()}:".encode()]
            )
        database.execute("VACUUM INTO ?", [str(scratch / "compact.db")])
    save(target, "temporal.db.gz", (scratch / "compact.db").read_bytes())
    with closing(sqlite3.connect(scratch / "playcall.db")) as database:
        save(target, "store.sql.gz", "\n".join(database.iterdump()).encode())
    (target / "conversations.json").write_text(json.dumps(conversations, indent=1) + "\n")
    shutil.copytree(scratch / "agent", target / "agent")
    await asyncio.sleep(SOON)  # From then on, every test finds the same timers due.


if __name__ == "__main__":
    if sys.argv[1] == "--worker":
        asyncio.run(run_worker(*sys.argv[2:]))
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(record(Path(__file__).with_name(f"{sys.argv[1]}-open"), Path(scratch)))
