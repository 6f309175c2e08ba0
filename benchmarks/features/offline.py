"""What auditors, operators and authors wait for."""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from itertools import count

from benchmarks.features import inputs
from benchmarks.features.talking import converse
from benchmarks.search import read_texts, seed
from benchmarks.speed.commands import until_ready
from playcall import build_release
from playcall.audit.anchors import write_anchors
from playcall.core.journal import EventKind
from playcall.dialogflow.importer.folder import import_agent
from playcall.gateway.admin.search import Query
from tests.support.engine import write_agent


async def audit(bench, scale):
    await converse(bench, 10 * scale)
    engine, name, auditor = bench.engine, bench.engine.id, bench.playcall.audit
    here, bundle = f"/v1/conversations/{name}/audit", engine.folder / "bundle.jsonl"
    last_call = (await engine.entries(EventKind.MODEL))[-1].envelope.sequence
    bundle.write_bytes(await auditor.export(name))
    await bench.time(
        "Timeline",
        python=lambda: auditor.show(name),
        http=lambda: bench.get(here),
        command=lambda: bench.command("audit", "show", name),
    )
    await bench.time(
        "The last prompt",
        python=lambda: auditor.prompt(name, last_call),
        http=lambda: bench.get(f"{here}/prompts/{last_call}"),
        command=lambda: bench.command("audit", "show", name, "--prompt", last_call),
    )
    await bench.time(
        "Export",
        python=lambda: auditor.export(name),
        http=lambda: bench.get(f"{here}/bundle"),
        command=lambda: bench.command("audit", "export", name, "-o", "-"),
    )
    await bench.time(
        "Verify a conversation",
        python=lambda: auditor.verify(name),
        http=lambda: bench.get(f"/v1/audit/verification?conversation={name}"),
        command=lambda: bench.command("audit", "verify", name),
    )
    await bench.time("Verify its bundle", command=lambda: bench.command("audit", "verify", bundle))
    await bench.time("Replay", command=lambda: bench.command("replay", name))
    await bench.time(
        "Replay against the agent",
        slow=True,
        python=lambda: bench.playcall.replays.compare(name),
        console=lambda: bench.post(f"/console/api/conversations/{name}/replay"),
        command=lambda: bench.command("replay", name, "--against", engine.folder / "agent"),
    )
    await bench.time("Save as a scenario", command=lambda: bench.command("save", name, "--scenario", "saved"))


async def store(bench, scale):
    engine, playcall, said, edits = bench.engine, bench.playcall, await converse(bench, 0), count()
    await seed(engine.store, read_texts(bench.data), 1000 * scale, agent="archive")
    for batch in range(scale):
        await asyncio.gather(*(playcall.send(f"{engine.id}-{batch}-{n}", next(said)) for n in range(10)))
    await write_anchors(engine.store)
    ended = (found.id for found in (await playcall.search.find(Query(outcome="OK"))).conversations)

    def back_up():
        with (
            closing(sqlite3.connect(engine.database)) as live,
            closing(sqlite3.connect(engine.folder / "copy")) as copy,
        ):
            live.backup(copy)

    await bench.time(
        "List",
        python=lambda: playcall.search.find(Query()),
        http=lambda: bench.get("/v1/conversations"),
        console=lambda: bench.post("/console/api/conversations"),
        command=lambda: bench.command("conversations", "list"),
    )
    await bench.time(
        "Search",
        python=lambda: playcall.search.find(Query(text=next(said))),
        http=lambda: bench.post("/v1/search", text=next(said)),
        console=lambda: bench.post("/console/api/conversations", text=next(said)),
        command=lambda: bench.command("conversations", "search", next(said)),
    )
    await bench.time("Verify all", slow=True, command=lambda: bench.command("audit", "verify"))
    await bench.time("Replay the open ones", command=lambda: bench.command("replay", "--limit", 10 * scale))
    await bench.time("Back up SQLite", slow=True, python=lambda: asyncio.to_thread(back_up))
    await bench.time(
        "Move the open ones",
        slow=True,
        before=lambda: engine.deploy({"playbooks/refund.yaml": {"goal": f"refund {next(edits)}"}}),
        python=lambda: playcall.incidents.move("benchmark"),
        http=lambda: bench.post("/v1/incident/move", reason="benchmark"),
        command=lambda: bench.command("incident", "move", "--reason", "benchmark"),
    )
    await bench.time(
        "Erase one",
        slow=True,
        python=lambda: playcall.privacy.erase(next(ended)),
        http=lambda: bench.post(f"/v1/conversations/{next(ended)}/erase"),
        command=lambda: bench.command("privacy", "erase", next(ended)),
    )


async def authoring(bench, scale):
    engine, folder, edits = bench.engine, bench.engine.folder / "agent", count()
    engine.model.script = inputs.reading(inputs.answer(bench.data, 40))
    await engine.deploy(inputs.whole_agent(bench.data, scale))
    export, imported = (
        inputs.export(bench.data, engine.folder / "export.zip", scale),
        engine.folder / "imported",
    )

    async def edit():
        write_agent(folder, base={"knowledge/news.md": f"# News\n\nThis is edit {next(edits)}."})

    async def deploy():
        await bench.playcall.operations.deploy(build_release(folder))

    async def reindex():
        await edit()
        await deploy()

    await bench.time(
        "Check, after an edit",
        slow=True,
        before=edit,
        python=lambda: asyncio.to_thread(build_release, folder),
        console=lambda: bench.get("/console/api/draft"),
        command=lambda: bench.command("check", folder),
    )
    await bench.time(
        "Open a file, which checks the agent",
        console=lambda: bench.get("/console/api/draft/file?path=agent.yaml"),
    )
    await bench.time(
        "Check and deploy",
        slow=True,
        before=edit,
        python=deploy,
        command=lambda: bench.command("deploy", folder),
    )
    await bench.time(
        "Index the knowledge and search it",
        slow=True,
        before=reindex,
        python=lambda: bench.playcall.companion.try_tool("policy", arguments={"query": "open an account"}),
    )
    await bench.time("Run the scenarios", command=lambda: bench.command("test", folder))
    await bench.time(
        "Import",
        slow=True,
        before=lambda: asyncio.to_thread(shutil.rmtree, imported, ignore_errors=True),
        python=lambda: asyncio.to_thread(import_agent, export, imported),
        command=lambda: bench.command("import", export, imported),
    )


async def commands(bench, scale):
    """Those that have no size, and so show what a command takes to start."""
    await converse(bench, 1)
    name, folder, numbers = bench.engine.id, bench.engine.folder, count()
    for feature, arguments in {
        "init": lambda: [folder / f"new-{next(numbers)}"],
        "schemas": lambda: [folder / "agent"],
        "keys create": lambda: [f"key-{next(numbers)}", "--role", "client"],
        "keys list": list,
        "audit key": list,
        "privacy key": list,
        "privacy hold": lambda: [name],
        "incident status": list,
        "conversations move": lambda: [name],
    }.items():
        await bench.time(
            f"`{feature}`", command=lambda f=feature, a=arguments: bench.command(*f.split(), *a())
        )
    await bench.time(
        "`serve`, until it is ready and has stopped", command=lambda: until_ready(["serve"], bench.environ)
    )
