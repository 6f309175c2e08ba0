"""Records what a release stores, for every later release to be tested on.

    python -m tests.compatibility.record 0.2

Run it and `record_open.py` once for each release. A recording is never changed afterwards.
"""

import asyncio
import gzip
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from temporalio.client import Client

from playcall.cli.temporal import temporal_server
from playcall.core.model_messages import UserMessage
from playcall.core.session import Session
from playcall.engine.records.effects import CallModel
from playcall.engine.records.requests import ClientResult, Event
from playcall.engine.records.state import PlaybookFrame
from playcall.gateway.studio.on_worker import on_worker
from playcall.playbooks.moves import EntryPoint
from playcall.temporal.converter import CONVERTER
from playcall.workflows.comparison import REPLAY, Replay
from tests.support.engine import eventually, running_engine
from tests.support.model import call, finish

AGENT = {
    "agent.yaml": {"limits": {"turns_per_run": 3}, "parameters": {"pin": {"sensitive": True}}},
    "playbooks/steering.yaml": {
        "steps": "- Use ${TOOL: orders}, ${TOOL: locate}, ${FLOW: survey} or ${PLAYBOOK: returns}.",
        "examples": [{"name": "greeting", "actions": [{"user": "Hi"}, {"agent": "Hello."}]}],
    },
    "playbooks/returns.yaml": {"waits": {"parcel": {"deadline": "14d"}}},
    "flows/survey.yaml": {
        "form": {"stars": {"entity": "sys.number", "ask": {"say": "How many stars?"}}},
        "routes": [{"when": "$page.params.status = FINAL", "say": "Thanks.", "end_flow": "OK"}],
    },
    "tools/locate.yaml": {"description": "Where the customer is.", "function": {}, "read_only": True},
    "tools/orders.yaml": {"actions": {"createRefund": {"guards": {"confirm": "Refund {order_id}?"}}}},
    "tools/policy.yaml": {"documents": "../knowledge"},
    "knowledge/returns.md": "# Returns\n\nOrders can be returned within 30 days.\n",
    "companions/default.yaml": {"tools": ["policy"]},
}


async def a_journey(engine):
    """Stays open, with a wait, three workflows deep."""
    engine.id = "journey"
    engine.model.answers(
        *(call("locate"), "Hello.", call("run_survey"), "Noted."),
        *(call("run_returns"), call("getOrder", id="A-1"), call("wait_for_parcel"), "Post it."),
        *(call("run_refund", order_id="A-1"), call("createRefund", order_id="A-1"), finish(amount=30)),
        *(call("wait_for_parcel"), "Refunded."),
    )
    await engine.send("Hi", parameters={"pin": "9713"})
    await engine.send(tool_result=ClientResult(output="Oslo"))
    for text in ("A survey", "5", "Return A-1"):
        await engine.send(text)
    await engine.send(event=Event(name="parcel"))
    await eventually(lambda: _has_said(engine, "Refund A-1?"))
    await engine.send("yes")


async def _has_said(engine, text):
    return ("bot", text) in await engine.texts()


async def an_escalation(engine):
    engine.id, desk = "escalation", engine.playcall.desk
    engine.model.answers(call("run_returns"), finish("ESCALATED", "Wants a person."), finish(), finish())
    engine.model.companion = lambda asked: "Orders can be returned within 30 days [1]."
    await engine.send("A person, please")
    ticket = await desk.take_next()
    async for _ in engine.playcall.companion.ask(engine.id, "When can orders be returned?"):
        pass
    await desk.reply(ticket.id, "Within 30 days.")
    await desk.hand_back(ticket.id, "Explained.")
    await engine.send("Bye")


async def the_short_workflows(engine):
    engine.model.script = lambda asked: "Hello."
    await engine.playcall.companion.try_tool("orders", "getOrder", {"id": "A-1"})
    session = Session(conversation="draft", release=engine.release.id, language="en")
    frame = PlaybookFrame(entry=EntryPoint(name="steering"), transcript=(UserMessage(text="Hi"),))
    await on_worker(engine.playcall._backend, "author", CallModel(session=session, turn="t", frame=frame))
    await engine.temporal.execute_workflow(
        REPLAY,
        Replay(conversation="escalation", release=engine.release.id),
        id="playcall/escalation/replay",
        task_queue=engine.tuning.task_queue,
        execution_timeout=timedelta(minutes=1),
    )


def without_traces(value):
    """Stack traces name the files of the machine that recorded them."""
    if isinstance(value, dict):
        return {key: without_traces(item) for key, item in value.items() if key != "stackTrace"}
    return list(map(without_traces, value)) if isinstance(value, list) else value


async def record(target, scratch):
    async with temporal_server(None) as address:
        temporal = await Client.connect(address, data_converter=CONVERTER, identity="recorder")
        async with running_engine(temporal, scratch, task_queue="playcall") as engine:
            await engine.deploy(AGENT)
            for scene in (a_journey, an_escalation, the_short_workflows):
                await scene(engine)
            (target / "journey.bundle").write_bytes(await engine.playcall.audit.export("journey"))
            await asyncio.sleep(2)  # Temporal's list of workflows lags behind.
            histories = [
                {"id": history.workflow_id, "history": without_traces(history.to_json_dict())}
                async for history in temporal.list_workflows().map_histories()
            ]
    (target / "histories.json.gz").write_bytes(gzip.compress(json.dumps(histories).encode()))
    with closing(sqlite3.connect(engine.database)) as database:
        (target / "store.sql.gz").write_bytes(gzip.compress("\n".join(database.iterdump()).encode()))
    shutil.copytree(scratch / "agent", target / "agent")


if __name__ == "__main__":
    target = Path(__file__).with_name(sys.argv[1])
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(record(target, Path(scratch)))
