"""What a turn costs in CPU and bytes, with a gateway, a worker, PostgreSQL and Temporal as separate processes.

Run it from the repository's root, on Linux: python -m benchmarks.sizing [CONVERSATIONS]
A conversation has six turns, two reads, one write and a nested playbook, on a model that answers at once.
"""

import argparse
import asyncio
import os
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import httpx

from playcall.cli.temporal import temporal_server
from playcall.store.keyring import KEYS, generate_key
from playcall.temporal.connection import connect_temporal
from tests.support.cli import Cli
from tests.support.engine import running_engine, write_agent
from tests.support.model import call, finish
from tests.support.postgres import postgres_server

FILLER = "I have looked into this for you, and here is what I can tell you about your order. " * 2
TURNS = ("hello", "status", "return", "status", "refund", "bye")
MOVES = {
    "status": call("getOrder", id="A-1"),
    "return": call("run_returns", summary="A return."),
    "refund": call("createRefund", order_id="A-1"),
    "bye": finish(),
}
AT_ONCE = 8


def script(asked):
    if asked.called == "run_returns":
        return finish()
    word = asked.last.partition(":")[0]
    return (
        FILLER if asked.after_call or (word, asked.goal) == ("return", "returns") else MOVES.get(word, FILLER)
    )


def cpu_of(root):
    """The seconds that a process and its descendants have used."""
    used, children = {}, {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        used[int(stat.parent.name)] = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
        children.setdefault(int(fields[1]), []).append(int(stat.parent.name))

    def below(pid):
        return used[pid] + sum(map(below, children.get(pid, ())))

    return below(root)


def own_children():
    return {
        int(pid)
        for task in Path("/proc/self/task").iterdir()
        for pid in (task / "children").read_text().split()
    }


async def main(count):
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = await stack.enter_async_context(temporal_server(folder / "temporal.db"))
        (temporal,) = own_children()
        postgres = await stack.enter_async_context(postgres_server(fsync="on"))
        (database,) = own_children() - {temporal}
        os.environ[KEYS], url = generate_key(), await postgres.database()
        engine = await stack.enter_async_context(
            running_engine(await connect_temporal(address), folder, database=url)
        )
        engine.model.script, cli = script, Cli(folder / "cli", None, "")
        cli.environ |= engine.environ | {
            KEYS: os.environ[KEYS],
            "PLAYCALL_DATABASE": url,
            "PLAYCALL_PORT": "0",
        }
        cli.environ |= {
            "PLAYCALL_TEMPORAL": address,
            "PLAYCALL_MONITOR_PORT": "0",
        }
        await cli.run("migrate")
        await cli.run("deploy", str(write_agent(folder / "shop")))
        gateway, worker = await cli.start("serve"), await cli.start("worker")
        for process in (gateway, worker):
            stack.push_async_callback(process.ended, 15)
        key = await engine.playcall.keys.create("shop", roles=["client"])
        base, headers = (await gateway.shows(r'"url": "(\S+)"'))[1], {"Authorization": f"Bearer {key.secret}"}
        http = await stack.enter_async_context(httpx.AsyncClient(base_url=base, headers=headers, timeout=300))

        async def talk(ids):
            for id in ids:
                for word in TURNS:
                    text = f"{word}: this is about the kettle that I ordered last week, number {id}"
                    reply = (
                        await http.post(f"/v1/conversations/{id}/turns", json={"text": text})
                    ).raise_for_status()
                assert reply.json()["owner"] == "nobody"

        async def measure(name, count):
            ids = (f"{name}-{number:028}" for number in range(count))
            await asyncio.gather(*(talk(ids) for _ in range(AT_ONCE)))
            await asyncio.sleep(8)  # For the search index and the overview.
            pids = {"gateway": gateway.process.pid, "worker": worker.process.pid}
            used = {
                name: cpu_of(pid)
                for name, pid in (pids | {"PostgreSQL": database, "Temporal": temporal}).items()
            }
            sizes = "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'"
            return used, (await postgres.execute(sizes, url))[0]

        (cpu, sizes), (cpu_after, sizes_after) = await measure("old", AT_ONCE), await measure("new", count)
        turns = count * len(TURNS)
        print(f"For each of {turns} turns:")
        for name in cpu:
            print(f"  {name:<12}{(cpu_after[name] - cpu[name]) / turns * 1000:6.1f} ms of CPU")
        engine.id = f"new-{0:028}"
        history = sum(map(len, await engine.histories())) / len(TURNS)
        store, log = ((after - before) / turns for before, after in zip(sizes, sizes_after, strict=True))
        print(
            f"  store {store / 1000:.1f} kB, its write-ahead log {log / 1000:.1f} kB, history {history / 1000:.1f} kB"
        )
        for name, process in (("gateway", gateway), ("worker", worker)):
            peak = Path(f"/proc/{process.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
            print(f"Peak memory of the {name}: {int(peak) // 1000} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("conversations", type=int, nargs="?", default=200)
    asyncio.run(main(parser.parse_args().conversations))
