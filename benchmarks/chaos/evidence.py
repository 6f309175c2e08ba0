"""Gathers what happened: from the database by plain SQL, from Temporal's histories, and from the logs."""

import asyncio
import json
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.protobuf.message import Message
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import WorkflowTaskFailedCause

from benchmarks.chaos.dice import CONVERSATION, SECRET
from playcall.audit.replay.exact import replay
from playcall.audit.replay.recording import load
from playcall.audit.verifying import verify_store
from playcall.store.releases import Releases
from playcall.store.store import Store
from playcall.temporal.connection import connect_temporal

_JOURNALS = """SELECT conversation, sequence, kind, actor, fact, body
FROM journal LEFT JOIN bodies USING (conversation, sequence) ORDER BY conversation, sequence"""
_STACKS = """SELECT conversation, kind, body FROM journal JOIN bodies USING (conversation, sequence)
WHERE kind IN ('invocation.started', 'invocation.ended')
AND conversation IN (SELECT id FROM conversations WHERE owner <> 'nobody')"""
_BROKEN_TASKS = (
    WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR,
    WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_WORKFLOW_WORKER_UNHANDLED_FAILURE,
)
_PAUSED = "TMPRL1101"
"""The SDK takes a worker that is paused in the middle of a task for a deadlock, and has the task run again."""
_SETTLING = 30


class Entry(NamedTuple):
    sequence: int
    kind: str
    actor: str
    event: int | None
    body: Any


@dataclass
class Case:
    """All that is known of one conversation."""

    id: str
    answers: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    """As the bank got them."""
    journal: list = field(default_factory=list)
    tickets: dict = field(default_factory=dict)
    """The state of each, in the table that the desk reads."""
    runs: list = field(default_factory=list)
    """The workflow id and status of each run."""
    orphans: list = field(default_factory=list)
    missing: list = field(default_factory=list)
    """Workflows that should be running."""
    broken_tasks: list = field(default_factory=list)
    audit: list = field(default_factory=list)
    """What the product's own verification and replay object to."""
    leaks: list = field(default_factory=list)

    def of(self, *kinds):
        return [entry for entry in self.journal if entry.kind in kinds]


class Cases(dict):
    def __missing__(self, conversation):
        return self.setdefault(conversation, Case(conversation))


async def gather(cluster, record, model, bank):
    """The case with the empty id has what belongs to no conversation."""
    cases, client = Cases(), await connect_temporal(cluster.temporal.address, environ={})
    secrets = [SECRET, cluster.postgres.password, *cluster.keys.values()]

    async def query(statement):
        return await cluster.postgres.execute(statement, cluster.database)

    await _compare_workflows(cases, client, query)
    for process in (*cluster.workers.values(), *cluster.gateways.values()):
        await process.kill()
        if process.deaths:
            cases[""].broken_tasks.append(f"{process.name} ended by itself.")
    for conversation, *columns, body in await query(_JOURNALS):
        cases[conversation].journal.append(Entry(*columns, json.loads(body or b"null")))
    for ticket, conversation, state in await query("SELECT id, conversation, state FROM tickets"):
        cases[conversation].tickets[ticket] = state
    for answer in record.answers:
        cases[answer.conversation].answers.append(answer)
    for request in bank.requests:
        cases[request.conversation].requests.append(request)
    for conversation, leak in model.leaks:
        cases[conversation].leaks.append(leak)
    for case in cases.values():
        _search(case, "The journal", repr(case.journal), secrets)
        _search(case, "An answer", repr([answer.body for answer in case.answers]), secrets)
    for process in cluster.processes:
        if any(secret in process.log.read_text(errors="replace") for secret in secrets):
            cases[""].leaks.append(f"The log of {process.name} holds a secret.")
    await asyncio.gather(_read_histories(cases, client, secrets), _audit(cases, cluster.database))
    return cases


def _search(case, place, text, secrets):
    if any(secret in text for secret in secrets):
        case.leaks.append(f"{place} holds a secret.")
    if others := set(CONVERSATION.findall(text)) - {case.id}:
        case.leaks.append(f"{place} holds data of {min(others)}.")


def _conversation_of(workflow):
    return workflow.split("/")[1]


async def _compare_workflows(cases, client, query):
    """Just the roots and open playbooks of open conversations may run. Temporal's list lags a little."""
    deadline = asyncio.get_running_loop().time() + _SETTLING
    while True:
        open_ones = await query("SELECT id FROM conversations WHERE owner <> 'nobody'")
        expected, playbooks = {f"playcall/{id}" for (id,) in open_ones}, defaultdict(set)
        for conversation, kind, body in await query(_STACKS):
            playbooks[kind].add(f"playcall/{conversation}/{json.loads(body)['invocation']}")
        expected |= playbooks["invocation.started"] - playbooks["invocation.ended"]
        # A companion stays for a minute after its last job, so it is an orphan only if it has work left.
        busy = {
            f"playcall/{id}/companion" for (id,) in await query("SELECT conversation FROM companion_jobs")
        }
        listed = client.list_workflows("ExecutionStatus = 'Running' AND WorkflowType != 'companion'")
        running = {run.id async for run in listed} | busy
        if running == expected or asyncio.get_running_loop().time() > deadline:
            break
        await asyncio.sleep(0.5)
    for workflow in running - expected:
        cases[_conversation_of(workflow)].orphans.append(workflow)
    for workflow in expected - running:
        cases[_conversation_of(workflow)].missing.append(workflow)


async def _read_histories(cases, client, secrets):
    runs = [run async for run in client.list_workflows()]

    async def read():
        while runs:
            run = runs.pop()
            case = cases[_conversation_of(run.id)]
            case.runs.append((run.id, run.status.name))
            history = await client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()
            parts = []
            for event in history.events:
                parts.append(raw := event.SerializeToString())
                if b"json/zlib" in raw:
                    parts += _unpacked(event)
                failed = event.workflow_task_failed_event_attributes
                if failed.cause in _BROKEN_TASKS and _PAUSED not in failed.failure.message:
                    case.broken_tasks.append(f"A task of {run.id} failed: {failed.failure.message[:300]}")
            if any(secret.encode() in b"\n".join(parts) for secret in secrets):
                case.leaks.append(f"The history of {run.id} holds a secret.")

    await asyncio.gather(*(read() for _ in range(4)))


def _unpacked(value):
    if isinstance(value, Payload):
        if value.metadata.get("encoding") == b"json/zlib":
            yield zlib.decompress(value.data)
    elif isinstance(value, Message):
        for descriptor, inner in value.ListFields():
            if descriptor.message_type:
                yield from _unpacked(inner)
    elif not isinstance(value, str | bytes):
        for inner in value.values() if hasattr(value, "values") else value:
            yield from _unpacked(inner)


async def _audit(cases, database):
    async with Store.open(database, {}) as store:
        for fault in (await verify_store(store)).faults:
            cases[fault.conversation].audit.append(fault.message)
        releases = Releases(store)
        for case in [case for case in cases.values() if case.journal]:
            replayed = replay(await load(store, releases, case.id))
            if not replayed.confirmed:
                case.audit.append(f"Replay differs: {replayed.difference}"[:600])
