"""Listing and searching 100,000 stored conversations.

    python benchmarks/search.py DATA_FOLDER [COUNT]

DATA_FOLDER holds banking77/train.csv and xquad/xquad.{de,zh,ar}.json, whose questions serve as messages.
Other benchmarks can fill a store with `await seed(store, texts, count)`.
"""

import argparse
import asyncio
import csv
import json
import random
import statistics
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import msgspec

from playcall.core.hash_chain import Envelope, body_digest
from playcall.core.journal import EventKind
from playcall.gateway.admin.search import Query, Search
from playcall.gateway.auth.permissions import OWNER
from playcall.store import tables
from playcall.store.search import index, terms
from playcall.store.search.indexing import catch_up, index_key
from playcall.store.store import Store

DAYS = 90
ENDS = [("nobody", "OK")] * 85 + [("nobody", "CANCELLED")] * 5 + [("nobody", "ESCALATED")] * 8
ENDS += [("bot", "PENDING"), ("nobody", "FAILED")]
PLAYBOOKS = ("returns", "billing", "delivery", "account")
ANSWERS = ("Thank you, I will check that for you.", "Could you tell me more?", "That is done. Anything else?")


def read_texts(data):
    with (data / "banking77" / "train.csv").open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    for language in ("de", "zh", "ar"):
        articles = json.loads((data / "xquad" / f"xquad.{language}.json").read_bytes())["data"]
        texts += [qa["question"] for each in articles for part in each["paragraphs"] for qa in part["qas"]]
    return texts


async def seed(store, texts, count, *, agent="shop", release="first", start=0, indexed=True):
    """Add conversations `c{start}` and on, over the last 90 days, with three turns each and no workflows.

    Rows go straight into the tables, unencrypted. With `indexed` false, the index is left to catch up.
    """
    key, now, draw = await index_key(store), time.time(), random.Random(start)

    @cache
    def hashes(kind, body):
        return index.hashed(key, terms.of_entry(kind, msgspec.json.decode(body)))

    def fill(tx, numbers):
        rows = {table: [] for table in (tables.conversations, tables.journal, tables.bodies, index.listings)}
        postings = defaultdict(list)
        for number in numbers:
            name, at = f"c{number}", now - 3600 - DAYS * 86400 * (1 - (number - start) / count)
            owner, state = draw.choice(ENDS)
            head, found, position = "", set(), index.position_of(at)
            for sequence, (kind, body) in enumerate(_events(draw, texts, number), 1):
                body, salt, place = (
                    msgspec.json.encode(body),
                    draw.randbytes(16),
                    {"conversation": name, "sequence": sequence},
                )
                envelope = Envelope(
                    **place,
                    previous=head,
                    kind=kind.value,
                    actor="engine",
                    time=round(at * 1000),
                    digest=body_digest(salt, body),
                )
                head = envelope.hash
                rows[tables.journal].append(msgspec.structs.asdict(envelope) | {"fact": sequence})
                rows[tables.bodies].append(place | {"salt": salt, "body": body})
                found |= hashes(kind, body) if indexed else set()
            fields = {"id": name, "agent": agent, "release": release, "owner": owner, "state": state}
            counts = {"facts": sequence, "entries": sequence, "indexed": sequence * indexed, "head": head}
            rows[tables.conversations].append(fields | counts | {"started_at": at, "updated_at": at})
            if indexed:
                rows[index.listings].append(fields | {"position": position, "masks": 0})
                for term in found:
                    postings[term].append(position)
        for table, added in rows.items():
            if added:
                _insert(tx, table, list(added[0]), [tuple(row.values()) for row in added])
        if indexed:
            pairs = [(term, position) for term in sorted(postings) for position in postings[term]]
            _insert(tx, index.terms, ["term", "position"], pairs)

    for first in range(start, start + count, 25_000):
        await store.write(fill, range(first, min(first + 25_000, start + count)))


def _insert(tx, table, columns, rows):
    """Straight to the driver, and on SQLite with a cache that holds the indexes meanwhile."""
    run, sqlite = tx.connection.exec_driver_sql, tx.connection.dialect.name == "sqlite"
    names, marks = (
        ", ".join(f'"{name}"' for name in columns),
        ", ".join(["?" if sqlite else "%s"] * len(columns)),
    )
    if sqlite:
        usual = run("PRAGMA cache_size").scalar()
        run("PRAGMA cache_size=-300000")
    run(f"INSERT INTO {table.name} ({names}) VALUES ({marks})", rows)
    if sqlite:
        run(f"PRAGMA cache_size={usual}")


def _events(draw, texts, number):
    """Parameters have entries of their own, so that the terms of each text are worked out only once."""
    trusted = {"customer_id": f"cus_{number % 30_011}", "order_id": f"A-{number}", "even": number % 2 == 0}
    yield EventKind.TURN, {"type": "turn", "id": "t", "event": {"name": "welcome"}, "trusted": trusted}
    yield EventKind.INVOKED, {"invocation": 1, "entry": {"name": draw.choice(PLAYBOOKS)}}
    for turn, answer in enumerate(ANSWERS):
        yield EventKind.TURN, {"type": "turn", "id": "t", "text": draw.choice(texts)}
        yield EventKind.REPLY, {"id": f"t{turn}", "messages": [{"text": answer}]}


QUERIES = {
    "list": {},
    "list, 80 days back": {"until": "80d"},
    "list, outcome (1%)": {"outcome": "FAILED"},
    "list, playbook and outcome": {"playbook": "returns", "outcome": "FAILED"},
    "list, a filter that nothing meets": {"agent": "shop", "owner": "person"},
    "one customer": {"parameters": {"customer_id": "cus_4711"}},
    "any parameter's value": {"value": "A-777"},
    "an order id as text": {"text": "A-777"},
    "a word that all have": {"text": "thank"},
    "three words": {"text": "card refund week"},
    "a sentence": {"text": "I am still waiting on my card"},
    "Chinese": {"text": "大学"},
    "a word that all have, a filter that none meets": {"text": "thank", "owner": "person"},
    "eight words that all have, a filter that none meets": {"text": ANSWERS[0], "owner": "person"},
    "two halves that seldom meet": {"text": "true false"},
    "eight words that all have, and those halves": {"text": f"{ANSWERS[0]} true false"},
}


async def main(data, count):
    texts = read_texts(data)
    with tempfile.TemporaryDirectory() as folder:
        async with Store.open(file := Path(folder, "playcall.db"), {}, migrate=True) as store:
            started = time.perf_counter()
            await seed(store, texts, count)
            size = file.stat().st_size / 2**20
            print(f"{count:,} conversations seeded in {time.perf_counter() - started:.0f} s, {size:,.0f} MB")
            finder = Search(store, OWNER)
            for label, query in QUERIES.items():
                page, times = await _timed(lambda query=query: finder.find(Query(**query)))
                print(f"{label:<55}{len(page.conversations):>3} found  {times}")
            print(f"{'show':<66}{(await _timed(lambda: finder.inspect('c7')))[1]}")

            await seed(store, texts, 1000, start=count, indexed=False)
            started = time.perf_counter()
            await catch_up(store, await index_key(store))
            print(f"catching up: {1000 / (time.perf_counter() - started):,.0f} conversations a second")

            await seed(store, texts, 300, start=count + 1000, indexed=False)
            background = asyncio.create_task(catch_up(store, await index_key(store), background=True))
            waits = []
            while not background.done():
                started = time.perf_counter()
                await store.write(lambda tx: None)
                waits.append((time.perf_counter() - started) * 1000)
                await asyncio.sleep(0.005)
            median, high = statistics.median(waits), statistics.quantiles(waits, n=20)[-1]
            print(f"a write while the background catches up: median {median:.1f} ms, p95 {high:.1f} ms")


async def _timed(work):
    times = []
    for _ in range(9):
        started = time.perf_counter()
        result = await work()
        times.append((time.perf_counter() - started) * 1000)
    return result, f"median {statistics.median(times):6.1f} ms, worst {max(times):6.1f} ms"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=100_000)
    options = parser.parse_args()
    asyncio.run(main(options.data, options.count))
