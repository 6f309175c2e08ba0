"""Whether real Dialogflow CX exports import whole, pass `check` and answer a turn.

    python benchmarks/dialogflow_conformance.py DATA

DATA holds dialogflow-exports/, with one folder for each export. The export is counted here, with none of the
importer's code. The turn runs on a real Temporal server. The model is scripted: it calls one of the actions on
offer, in the first playbook or one below it, and then answers.
Every server URL is replaced with a loopback mock's, and every credential is made up.
"""

import argparse
import asyncio
import json
import logging
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

sys.path.insert(0, str(Path(__file__).parents[1]))

from playcall.authoring.folder import build_release, read_agent
from playcall.cli.temporal import temporal_server
from playcall.core.logs import configure_logging
from playcall.dialogflow.importer.folder import import_agent
from playcall.playbooks.definitions.flow import Page
from playcall.playbooks.release import Release
from playcall.temporal.connection import connect_temporal
from tests.support.engine import running_engine
from tests.support.model import Asked, Says

COLUMNS = (
    "playbooks",
    "steps",
    "examples",
    "actions",
    "tools",
    "flows",
    "pages",
    "routes",
    "phrases",
    "tests",
)
ANSWER = "How can I help?"


def load(export: Path, pattern: str) -> list[Any]:
    return [json.loads(path.read_bytes()) for path in sorted(export.glob(pattern))]


def step_texts(parent: dict[str, Any]) -> Iterator[str]:
    for step in parent.get("steps", []):
        yield step.get("text", "")
        yield from step_texts(step)


def letters(text: str) -> str:
    """What must survive of a step: its words, but not its layout or the spelling of its references."""
    reference = r'\$?\{\s*(TOOL|PLAYBOOK|AGENT|FLOW)\s*:[^}]*\}|the \w+ "[^"]*" \(not available\)'
    return re.sub(r"\W", "", re.sub(reference, "", text))


def count_export(export: Path) -> tuple[Counter[str], list[list[str]]]:
    """The counts, and the steps of each playbook."""
    playbooks, examples = load(export, "playbooks/*/*.json"), load(export, "playbooks/*/examples/*.json")
    steps = [list(step_texts(each.get("instruction", {}))) or list(step_texts(each)) for each in playbooks]
    flows, parts = load(export, "flows/*/*.json"), load(export, "flows/*/*/*.json")
    groups = load(export, "agentTransitionRouteGroups/**/*.json")
    searching = sum(bool(each.get("knowledgeConnectorSettings", {}).get("enabled")) for each in flows + parts)
    counts = Counter(
        playbooks=len(playbooks),
        steps=sum(map(len, steps)),
        examples=len(examples),
        actions=sum(len(each.get("actions", [])) for each in examples),
        # A flow's own data stores become a tool, and a hand-written `startPage` becomes a route.
        tools=len(load(export, "tools/*/*.json")) + searching,
        flows=len(flows),
        pages=len(parts) - len(load(export, "flows/*/transitionRouteGroups/*.json")),
        routes=sum(
            len(each.get("transitionRoutes", [])) + ("startPage" in each) for each in flows + parts + groups
        ),
        phrases=sum(
            len(
                {
                    "".join(part["text"] for part in phrase["parts"]).strip()
                    for phrase in each.get("trainingPhrases", [])
                }
            )
            for each in load(export, "intents/*/trainingPhrases/*.json")
        ),
        tests=len(load(export, "testCases/*.json")),
    )
    return counts, steps


def steps_kept(wanted: list[str], written: str) -> int:
    """How many of the steps are in the text, in order, each at the start of a list item."""
    lines, found = written.splitlines(), 0
    for step in wanted:
        size = len(step.strip().splitlines()) or 1
        own, lines = lines[:size], lines[size:]
        found += bool(own) and own[0].lstrip().startswith("-") and letters("\n".join(own)) == letters(step)
    return found


def count_release(release: Release, folder: Path, steps: list[list[str]]) -> Counter[str]:
    examples = [example for playbook in release.playbooks.values() for example in playbook.examples]
    pages: list[Page] = [page for flow in release.flows.values() for page in flow.pages.values()]
    groups = [group for owner in (release, *release.flows.values()) for group in owner.route_groups.values()]
    words = [each for intent in release.intents.values() for each in (intent, *intent.languages.values())]
    return Counter(
        playbooks=len(release.playbooks),
        steps=sum(max(steps_kept(each, book.steps) for book in release.playbooks.values()) for each in steps),
        examples=len(examples),
        actions=sum(len(example.actions) for example in examples),
        tools=len(release.tools),
        flows=len(release.flows),
        pages=len(pages),
        routes=sum(len(each.routes) for each in (*release.flows.values(), *pages, *groups)),
        phrases=sum(
            len({re.sub(r"\[(.*?)\]\(.*?\)", r"\1", text) for text in each.phrases}) for each in words
        ),
        tests=len(list(folder.glob("tests/*.yaml"))),
    )


def aim_at_mock(folder: Path, url: str) -> dict[str, str]:
    """Rewrites every address in the folder. Gives the variables that it refers to, with made-up values."""
    environ = {}
    for path in (*folder.glob("tools/*.yaml"), *folder.glob("webhooks/*.yaml")):
        fields = yaml.safe_load(path.read_bytes())
        fields |= {"base_url": url} if "openapi" in fields else {"url": url} if "url" in fields else {}
        if "oauth" in fields.get("auth", {}):
            fields["auth"]["oauth"]["token_url"] = f"{url}/token"
        environ |= dict.fromkeys(re.findall(r'"env": "(\w+)"', json.dumps(fields)), "made-up")
        path.write_text(yaml.safe_dump(fields), encoding="utf-8")
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "client_email": "mock@example.invalid",
        "private_key": key.decode(),
        "token_uri": f"{url}/token",
    }
    return environ | {"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account)}


def sample(schema: dict[str, Any]) -> Any:
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        return {name: sample(properties.get(name, {})) for name in schema.get("required", [])}
    return {"number": 1, "integer": 1, "boolean": True, "array": []}.get(str(schema.get("type")), "sample")


async def answer_a_turn(temporal: Any, folder: Path, scratch: Path) -> tuple[bool, str]:
    requests: list[str] = []

    async def mock(request: Request) -> JSONResponse:
        if request.url.path == "/token":
            return JSONResponse({"access_token": "made-up", "id_token": "made-up"})
        requests.append(request.url.path)
        return JSONResponse({})

    def script(asked: Asked) -> Says:
        usable = [name for name in asked.functions if name in run_by_worker]
        callees = [name for name in asked.functions if name.removeprefix("run_") in release.playbooks]
        usable = usable or (callees if len(engine.model.asked) == 1 else [])
        if asked.after_call or not usable:
            return Says(ANSWER)
        return Says(calls=[(usable[0], sample(asked.functions[usable[0]]["parameters"]))])

    scratch.mkdir()
    async with running_engine(temporal, scratch) as engine:
        routes = [Route("/{path:path}", mock, methods=["GET", "POST", "PUT", "PATCH", "DELETE"])]
        engine.environ |= aim_at_mock(folder, await engine.serve(Starlette(routes=routes)))
        release = build_release(folder)
        actions = (action for each in release.actions.values() for action in each.values())
        run_by_worker = {action.name for action in actions if action.runner == "worker"}
        engine.model.script = script
        await engine.playcall.operations.deploy(release)
        await engine.start_worker()
        reply = await engine.send("hi")
        if not reply.messages:  # A flow may have no greeting in its default language.
            reply = await engine.send("hmm")
        results = [asked.last for asked in engine.model.asked if asked.after_call]
    said = " / ".join(message.text for message in reply.messages if message.text)
    called = f", tool gave {results[0][:40]!r}" if results else ""
    return bool(
        said
    ) and reply.owner == "bot", f"{' '.join(said.split())[:30]!r}, {len(requests)} requests{called}"


async def main(data: Path) -> int:
    exports = sorted(path for path in (data / "dialogflow-exports").iterdir() if path.is_dir())
    configure_logging(level=logging.ERROR)
    totals, passed, slowest = Counter[str](), 0, 0.0
    print(f"{'export':<14}{''.join(f'{name:>10}' for name in COLUMNS)}  turn")
    with tempfile.TemporaryDirectory() as name:
        async with temporal_server(None) as address:
            temporal = await connect_temporal(address)
            for export in exports:
                folder, started = Path(name, export.name), time.process_time()
                import_agent(export, folder)
                slowest = max(slowest, time.process_time() - started)
                report = read_agent(folder)
                if report.release is None:
                    print(export.name, *report.errors, sep="\n")
                    continue
                before, steps = count_export(export)
                after = count_release(report.release, folder, steps)
                answered, remark = await answer_a_turn(temporal, folder, Path(name, f"{export.name}.data"))
                cells = (
                    after[key] if after[key] == before[key] else f"{after[key]}≠{before[key]}"
                    for key in COLUMNS
                )
                row = "".join(f"{cell:>10}" for cell in cells)
                print(f"{export.name[:13]:<14}{row}  {'' if answered else 'NO ANSWER '}{remark}")
                totals += after
                passed += answered and before == after
    print(f"{'all':<14}{''.join(f'{totals[key]:>10}' for key in COLUMNS)}")
    print(f"{passed} of {len(exports)} exports pass. The slowest import took {slowest:.2f} s of CPU time.")
    return int(passed < len(exports))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    sys.exit(asyncio.run(main(parser.parse_args().data)))
