"""Send the recorded tau-bench airline conversations through the whole engine, then replay them from the store.

    python benchmarks/tau_airline.py DATA_FOLDER [--keep DIR]

DATA_FOLDER holds tau-airline/, with `policy.md` and `conversations.jsonl`. The recorded model answers are
served as an OpenAI-compatible API and the recorded tool results by a mock of the airline's API, both on loopback.
"""

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

import yaml
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from playcall.api.app import create_app
from playcall.audit.replay.exact import replay
from playcall.audit.replay.recording import load
from playcall.authoring.folder import build_release
from playcall.cli.data_folder import STORE
from playcall.cli.serving import address_of, listen, serving
from playcall.cli.temporal import temporal_server
from playcall.core.http import make_client
from playcall.core.logs import configure_logging
from playcall.gateway.client import Playcall
from playcall.gateway.dispatch import Tuning
from playcall.models.choice import choose_model, open_model
from playcall.store.releases import Releases
from playcall.store.store import Store
from playcall.temporal.connection import connect_temporal
from playcall.worker.worker import running_worker

TRANSFER = "transfer_to_human_agents"
READS = ("get_", "list_", "search_", "calculate", "think")
AT_ONCE = 4
ROUNDS = 5
_TYPES = {str: "string", int: "integer", list: "array"}


class Recording:
    """One conversation, and how far the engine has come in it."""

    def __init__(self, number, messages):
        self.id = f"tau-{number}"
        # The simulated customer's last message, which ends the recording, was never answered.
        self.messages = messages[:-1] if messages[-1]["role"] == "user" else messages
        self.transferred = messages[-1].get("name") == TRANSFER
        self.answers = [at for at, message in enumerate(self.messages) if message["role"] == "assistant"]
        results = [message["content"] for message in self.messages if message["role"] == "tool"]
        self.calls = list(zip(calls_in(self.messages), results, strict=True))
        self.faults = []

    def turns(self):
        """Each customer message, with the texts that answer it."""
        turns = []
        for message in self.messages:
            if message["role"] == "user":
                turns.append((message["content"], []))
            elif message["role"] == "assistant" and message["content"]:
                turns[-1][1].append(message["content"].strip())
        return turns

    def expect(self, what, found, wanted):
        if found != wanted:
            self.faults.append(f"{self.id}: {what}: {found!r:.300} instead of {wanted!r:.300}")


def calls_in(messages):
    functions = (call["function"] for message in messages for call in message.get("tool_calls") or ())
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


def write_agent(folder, policy, recordings):
    """The `recording` parameter tells the model server and the mock API which conversation is asking."""
    properties = defaultdict(dict)
    for recording in recordings:
        for (name, arguments), _ in recording.calls:
            properties[name] |= {key: {"type": _TYPES[type(value)]} for key, value in arguments.items()}
    paths = {}
    for name, fields in sorted(properties.items()):
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        operation = {
            "operationId": name,
            "parameters": [
                {"name": "recording", "in": "query", "required": True, "schema": {"type": "string"}}
            ],
            "responses": {"200": {"description": "The result"}},
        }
        if fields:
            operation["requestBody"] = {"required": True, "content": {"application/json": {"schema": schema}}}
        paths[f"/{name}"] = {"post": operation}
    files = {
        "agent.yaml": {"name": "airline", "start": "support", "parameters": {"recording": {"trusted": True}}},
        "playbooks/support.yaml": {
            "goal": "Help the airline's customer of $recording.",
            "steps": policy,
            "tools": ["airline"],
        },
        "tools/airline.yaml": {
            "openapi": "../airline.openapi.yaml",
            "base_url": {"env": "AIRLINE_URL"},
            "bind": {"recording": "recording"},
            "actions": {name: {"read_only": True} for name in properties if name.startswith(READS)},
        },
        "airline.openapi.yaml": {
            "openapi": "3.1.0",
            "info": {"title": "Airline", "version": "1"},
            "paths": paths,
        },
    }
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(yaml.safe_dump(content, sort_keys=False))
    return folder


def mocks(recordings):
    """The model and the airline's API. Each also checks what it is sent against the recording."""

    async def model(request):
        _, *shown = (await request.json())["messages"]
        # The adapter joins the engine's opening note to the customer's first message.
        note, _, shown[0]["content"] = shown[0]["content"].partition("\n")
        recording = recordings[json.loads(note.removeprefix("Parameters: "))["recording"]]
        at = recording.answers.pop(0) if recording.answers else len(recording.messages)
        recording.expect("prompt", conversation_in(shown), conversation_in(recording.messages[:at]))
        if at < len(recording.messages):
            message = recording.messages[at]
        else:  # The recording stops at a tool's result, where a playbook has to say how it ends.
            ending = {"state": "ESCALATED" if recording.transferred else "CANCELLED", "summary": "Recorded."}
            function = {"name": "finish", "arguments": json.dumps(ending)}
            message = {"content": None, "tool_calls": [{"id": "end", "function": function}]}
        calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls") or ())]
        delta = {"content": message["content"], "tool_calls": calls}
        chunk = {
            "choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls" if calls else "stop"}]
        }
        return Response(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", media_type="text/event-stream")

    async def airline(request):
        recording = recordings[request.query_params["recording"]]
        call, result = recording.calls.pop(0) if recording.calls else (None, "Error")
        arguments = json.loads(await request.body() or "{}")
        recording.expect("tool call", (request.path_params["name"], arguments), call)
        kind = "application/json" if result.startswith(("{", "[")) else "text/plain"
        return Response(result, status_code=400 if result.startswith("Error") else 200, media_type=kind)

    routes = [
        Route("/v1/chat/completions", model, methods=["POST"]),
        Route("/airline/{name}", airline, methods=["POST"]),
    ]
    return Starlette(routes=routes)


def conversation_in(messages):
    """The texts, calls and JSON results. The engine words errors and empty results in its own way."""
    found = []
    for message in messages:
        content = (message["content"] or "").strip()
        if message["role"] != "tool":
            found.append((message["role"], content, calls_in([message])))
        elif content.startswith(("{", "[")) and not content.startswith(('{"status"', '{"error"')):
            found.append(json.loads(content))
    return found


async def converse(http, recording, slots):
    async with slots:
        turns = recording.turns()
        for number, (text, wanted) in enumerate(turns):
            turn = {"id": f"t{number}", "text": text, "trusted": {"recording": recording.id}}
            reply = (await http.post(f"/v1/conversations/{recording.id}/turns", json=turn)).json()
            if "messages" not in reply or (reply["state"] != "PENDING" and number < len(turns) - 1):
                recording.faults.append(f"{recording.id}: turn {number} gave {reply}")
                return
            said = [message["text"] for message in reply["messages"] if message["by"] == "bot"]
            recording.expect(f"reply {number}", said, wanted)
        recording.expect("escalated", reply["state"] == "ESCALATED", recording.transferred)
        recording.expect("left over", (recording.answers, recording.calls), ([], []))


async def run_live(folder, release, recordings):
    """Temporal keeps its data in memory here, so nothing of it is left afterwards."""
    async with AsyncExitStack() as stack:

        async def serve(app):
            listener = listen()
            await stack.enter_async_context(serving(app, listener))
            return f"http://{address_of(listener)}"

        mocked = await serve(mocks({recording.id: recording for recording in recordings}))
        environ = {
            "OPENAI_BASE_URL": f"{mocked}/v1",
            "AIRLINE_URL": f"{mocked}/airline",
            "PLAYCALL_EMBEDDINGS": "none",
        }
        temporal = await connect_temporal(await stack.enter_async_context(temporal_server(None)))
        store = await stack.enter_async_context(Store.open(folder / STORE, migrate=True))
        playcall = await stack.enter_async_context(Playcall.over(temporal, store, Tuning()))
        await playcall.operations.deploy(release)
        model = await open_model(choose_model("openai:recorded", environ), environ)
        stack.push_async_callback(model.aclose)
        await stack.enter_async_context(running_worker(temporal, store, model, environ=environ, grace=0))
        http = await stack.enter_async_context(make_client(timeout=300))
        http.base_url = await serve(create_app(playcall))
        slots = asyncio.Semaphore(AT_ONCE)
        await asyncio.gather(*(converse(http, recording, slots) for recording in recordings))


async def measure(data, folder):
    lines = (data / "conversations.jsonl").read_text().splitlines()
    recordings = [Recording(number, json.loads(line)["messages"]) for number, line in enumerate(lines)]
    turns = sum(len(recording.turns()) for recording in recordings)
    calls = sum(len(recording.calls) for recording in recordings)
    release = build_release(write_agent(folder / "agent", (data / "policy.md").read_text(), recordings))
    configure_logging(folder / "playcall.log")
    started = time.perf_counter()
    await run_live(folder, release, recordings)
    for recording in recordings:
        if recording.faults:
            print(recording.faults[0])
    matched = [recording for recording in recordings if not recording.faults]
    print(
        f"Live: {len(matched)} of {len(recordings)} conversations match ({turns} turns, {calls} tool calls); "
        f"{sum(each.transferred for each in matched)} of {sum(each.transferred for each in recordings)} "
        f"transfers ended ESCALATED; {time.perf_counter() - started:.0f} s."
    )
    return await replay_all(folder, [recording.id for recording in recordings]) and matched == recordings


async def replay_all(folder, ids):
    """Each round opens the store and reads the release and the journals anew."""
    rounds = []
    for _ in range(ROUNDS):
        started, used = time.perf_counter(), time.process_time()
        async with Store.open(folder / STORE, migrate=True) as store:
            releases = Releases(store)
            results = [replay(await load(store, releases, conversation)) for conversation in ids]
        rounds.append((time.perf_counter() - started, time.process_time() - used))
    for result in results:
        if not result.confirmed:
            print(result)
    turns, exact = sum(result.turns for result in results), sum(result.confirmed for result in results)
    wall, processor = (turns / statistics.median(seconds) for seconds in zip(*rounds, strict=True))
    print(
        f"Replay without Temporal: {exact} of {len(ids)} exact ({turns} turns, "
        f"{sum(result.prompts for result in results)} prompts); {wall:,.0f} turns a second, "
        f"{processor:,.0f} a second of CPU time (medians of {ROUNDS} rounds)."
    )
    return exact == len(ids)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the agent and the store")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not asyncio.run(measure(arguments.data / "tau-airline", arguments.keep or Path(scratch))))


if __name__ == "__main__":
    main()
