"""Conversations that an earlier release left open carry on, through a write, to their end.

`record_open.py` makes the recordings. Each is a real Temporal server's database and the store that went with it.
"""

import asyncio
import gzip
import json
import logging
import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from temporalio.client import Client

from playcall.audit.replay import exact, recording
from playcall.cli.temporal import temporal_server
from playcall.core.journal import EventKind
from playcall.engine.events import ToolCalled
from playcall.engine.records.effects import Upgrade
from playcall.engine.records.requests import ClientResult, Event
from playcall.engine.records.state import Start
from playcall.engine.versions import LATEST
from playcall.store.releases import Releases
from playcall.temporal.converter import CONVERTER
from tests.compatibility.advice import fail
from tests.compatibility.record_open import TASK_QUEUE
from tests.support.engine import running_engine
from tests.support.model import call, finish

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/histories.json.gz"))
RECORDINGS = [release.with_name(f"{release.name}-open") for release in RELEASES]
STALL_SECONDS = 8
"""Once no conversation has moved for this long, those that are left have hung."""
REFUNDED = "Refunded."
MAX_LINE = 300


class Broken(Exception):
    """A conversation did not carry on as it should."""


def expect(what, found, wanted):
    if found != wanted:
        raise Broken(f"{what}: expected {wanted!r}, found {found!r}")


class Conversation:
    def __init__(self, engine, name, recorded):
        self.engine, self.playcall, self.name, self.recorded = engine, engine.playcall, name, recorded
        self.turns = [turn["id"] for turn in recorded["turns"]]
        self.leaving = False
        self.stage = ""
        """What it waits for, to be shown if it hangs."""

    def answer(self, asked):
        """The model's part. It goes by what has happened, so that a repeated call gets the same answer."""
        if not self.leaving:
            return (
                REFUNDED
                if self.writes()
                else call("createRefund", order_id=self.recorded["order"], amount=30)
            )
        if "schedule_check_in" in asked and asked.called != "cancel_check_in":
            return call("cancel_check_in")
        return finish()

    def writes(self):
        """The idempotency key of each refund that the shop has been sent."""
        return [key for key, body in self.engine.shop.refunds if body["order_id"] == self.recorded["order"]]

    async def send(self, text="", **options):
        self.turns.append(f"new-{len(self.turns) + 1}")
        await self.playcall.send(self.name, text, id=self.turns[-1], **options)

    async def send_again(self):
        """As a client does that got no reply."""
        turn = self.recorded["turns"][-1]
        await self.playcall.send(self.name, turn["text"], id=turn["id"])

    async def approve(self):
        ticket = await self.playcall.desk.claim(self.recorded["tickets"][-1])
        await self.playcall.desk.approve(ticket.id)

    async def hand_back(self):
        ticket = self.recorded["tickets"][-1]
        await self.playcall.desk.reply(ticket, "You may have a refund.")
        await self.playcall.desk.hand_back(ticket, "Refund it.", speak=True)

    async def claim_and_hand_back(self):
        await self.playcall.desk.claim(self.recorded["tickets"][-1])
        await self.hand_back()

    async def messages(self):
        return [[message.by, message.text] for message in await self.playcall.messages(self.name)]

    async def carry_on(self):
        self.stage = "the first request after the upgrade to be answered"
        await WAYS_ON[self.name](self)
        self.stage = "the write to be made, and the reply after it to be stored"
        while ["bot", REFUNDED] not in await self.messages():
            await self.check_tickets()
            await asyncio.sleep(0.1)
        self.stage, self.leaving = "the last turn to be answered", True
        await self.send("That is all")
        await self.check_tickets()
        self.stage = "its workflow to end"
        ending = await self.engine.temporal.get_workflow_handle(f"playcall/{self.name}").result()
        expect("The state that it ended in", ending, "OK")
        self.stage = "its journal to be checked"
        # A write that was cut short must be sent again under its first key, so that the shop makes it once.
        writes = self.writes()
        expect("The keys of its writes", writes, [self.recorded["write_key"] or writes[0]])
        await self.check_turns()
        await self.check_upgrade()
        await self.check_audit()

    async def task_failure(self):
        """What Temporal last refused one of its workflow tasks for, such as nondeterminism."""
        events = [event for run in await self.engine.runs(f"playcall/{self.name}") for event in run.events]
        failures = [event.workflow_task_failed_event_attributes.failure.message for event in events]
        return next(filter(None, reversed(failures)), "")

    async def check_tickets(self):
        ticket = await self.playcall.desk.ticket_of(self.name)
        if ticket and ticket.id not in self.recorded["tickets"]:
            raise Broken(f"It went to a person: {ticket.reason}")

    async def check_turns(self):
        turns, replies = [
            [entry.read(object)["id"] for entry in await self.engine.entries(kind, conversation=self.name)]
            for kind in ("turn.received", "reply.sent")
        ]
        expect("The turns in its journal", turns, self.turns)
        expect("The turns that have a reply", [turn for turn in replies if turn in turns], self.turns)
        messages, before = await self.messages(), self.recorded["messages"]
        expect("The start of its transcript", messages[: len(before)], before)
        expect("Times that it told of the refund", messages.count(["bot", REFUNDED]), 1)

    async def check_upgrade(self):
        """It rises once, at its first request or model call. Only a write that was under way comes before that."""
        [start], upgrades, calls = [
            await self.engine.entries(kind, conversation=self.name)
            for kind in (EventKind.STARTED, EventKind.UPGRADED, EventKind.TOOL_CALLED)
        ]
        began_on = start.read(Start).version
        rises = [entry.read(Upgrade).version for entry in upgrades]
        expect("The engine versions that it rose to", rises, [LATEST.value] if began_on < LATEST else [])
        if upgrades and not self.recorded["write_key"]:
            write = next(entry for entry in calls if entry.read(ToolCalled).use.write)
            version = rises[0] if upgrades[0].envelope.sequence < write.envelope.sequence else began_on
            expect("The engine version at its write", version, LATEST.value)

    async def check_audit(self):
        store, audit = self.engine.store, self.playcall.audit
        expect("Faults in its journal", (await audit.verify(self.name)).faults, [])
        replayed = exact.replay(await recording.load(store, Releases(store), self.name))
        expect("Where exact replay differs", replayed.difference, None)
        calls = await self.engine.entries("model.called", conversation=self.name)
        expect("Prompts that exact replay confirms", replayed.prompts, len(calls))
        for sequence in (entry.envelope.sequence for entry in calls):
            prompt = await audit.prompt(self.name, sequence)
            parts = ("functions", "instructions", "examples", "messages")
            missing = [part for part in parts if getattr(prompt, part) is None]
            expect(f"Parts that cannot be shown of the prompt of entry {sequence}", missing, [])


# What brings each of the recorder's scenes to its refund.
WAYS_ON = {
    "in_a_child": lambda it: it.send("Yes, please"),
    "awaiting_confirmation": lambda it: it.send("yes"),
    "awaiting_approval": Conversation.approve,
    "awaiting_an_event": lambda it: it.send(event=Event(name="parcel")),
    "awaiting_a_client_function": lambda it: it.send(tool_result=ClientResult(output="Oslo")),
    "in_a_flow": lambda it: it.send("5"),
    "in_a_queue": Conversation.claim_and_hand_back,
    "with_a_person": Conversation.hand_back,
    "continued_as_new": lambda it: it.send("Refund it"),
    "follow_up_scheduled": lambda it: it.send("Refund it"),
    "follow_up_due": lambda it: asyncio.sleep(0),  # Its timer does.
    "killed_in_a_model_call": Conversation.send_again,
    "killed_in_a_write": Conversation.send_again,
}


async def restore_temporal(folder, file):
    """The development server never migrates its database. So it makes a new one, which gets the recorded rows."""
    async with temporal_server(file):
        pass
    recorded = file.with_name("recorded.db")
    recorded.write_bytes(gzip.decompress((folder / "temporal.db.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("ATTACH ? AS recorded", [str(recorded)])

        def columns(table, schema):
            return {
                name
                for (name,) in database.execute("SELECT name FROM pragma_table_info(?, ?)", [table, schema])
            }

        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            # The server keeps its own identity, and triggers fill the full-text indexes.
            if table == "cluster_metadata_info" or "_fts_" in table or table.startswith("schema_"):
                continue
            database.execute(f"DELETE FROM main.{table}")
            if shared := ", ".join(
                f'"{name}"' for name in columns(table, "main") & columns(table, "recorded")
            ):
                database.execute(f"INSERT INTO main.{table} ({shared}) SELECT {shared} FROM recorded.{table}")


def restore_store(folder, file):
    with closing(sqlite3.connect(file)) as database:
        database.executescript(gzip.decompress((folder / "store.sql.gz").read_bytes()).decode())


async def carry_all_on(engine, recorded):
    """Continue the conversations side by side. Give a line for each that broke or hung."""
    conversations = [Conversation(engine, name, each) for name, each in recorded.items()]
    by_order = {conversation.recorded["order"]: conversation for conversation in conversations}
    # Only turns from before the upgrade name the order, so a prompt that has lost them gets no answer.
    engine.model.script = lambda asked: by_order[
        re.search(r"\bA-1\d\d\b", json.dumps(asked.messages))[0]
    ].answer(asked)
    await engine.start_worker()
    tasks = {asyncio.create_task(conversation.carry_on()): conversation for conversation in conversations}
    await until_done_or_stalled(tasks)
    problems = []
    for task, conversation in tasks.items():
        if task.cancel():
            cause = await conversation.task_failure()
            problems.append(f"{conversation.name}: It hung, waiting for {conversation.stage}. {cause}")
        elif error := task.exception():
            problems.append(f"{conversation.name}: {error if isinstance(error, Broken) else repr(error)}")
    await asyncio.gather(*tasks, return_exceptions=True)
    return [problem[:MAX_LINE] for problem in problems]


async def until_done_or_stalled(tasks):
    seen, stalled = None, 0
    while stalled < STALL_SECONDS and (await asyncio.wait(tasks, timeout=1))[1]:
        progress = [(conversation.stage, task.done()) for task, conversation in tasks.items()]
        seen, stalled = progress, stalled + 1 if progress == seen else 0


def commonest_errors(records):
    """A hang may show its cause only in the log, where each retry repeats it."""
    errors = Counter(
        repr(record.exc_info[1]) if record.exc_info else record.getMessage()
        for record in records
        if record.levelno >= logging.ERROR
    )
    return [f"{count} times in the log: {error[:MAX_LINE]}" for error, count in errors.most_common(3)]


@pytest.mark.parametrize("folder", RECORDINGS, ids=lambda folder: folder.name)
async def test_open_conversations_carry_on_through_a_write_to_their_end(folder, tmp_path, caplog):
    release = folder.name.removesuffix("-open")
    assert folder.exists(), f"On that release, run: python -m tests.compatibility.record_open {release}"
    recorded = json.loads((folder / "conversations.json").read_text())
    await restore_temporal(folder, tmp_path / "temporal.db")
    restore_store(folder, tmp_path / "playcall.db")
    async with temporal_server(tmp_path / "temporal.db") as address:
        temporal = await Client.connect(address, data_converter=CONVERTER)
        try:
            async with running_engine(temporal, tmp_path, task_queue=TASK_QUEUE) as engine:
                problems = await carry_all_on(engine, recorded)
        except Exception as error:
            logging.exception("The engine did not run")
            problems = [f"The store did not migrate, or the worker did not run: {error!r}"]
    if problems:
        fail("\n".join(problems), "\n".join(commonest_errors(caplog.records)))
