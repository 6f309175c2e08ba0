"""What masking, encryption, verifying and erasing cost, on journals made up for the purpose.

python benchmarks/journal.py
"""

import argparse
import asyncio
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

import playcall
from playcall.audit import inspection
from playcall.audit.bundle import verify_bundle
from playcall.audit.verifying import verify_store
from playcall.authoring.folder import build_release
from playcall.core.journal import EventKind, JournalEvent, UnstoredEvents
from playcall.core.messages import Message
from playcall.engine.records.requests import Reply, Turn
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import Start
from playcall.store import releases
from playcall.store.journal import journal, sealing
from playcall.store.keyring import KEYS, generate_key
from playcall.store.store import Store, Transaction

TURNS = 2000
RELEASE = build_release(Path(playcall.__file__).with_name("demo") / "agent")


@contextmanager
def timed(what: str, per: int = 1) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{what:<44}{(time.process_time() - start) / per * 1000:>10.3f} ms")


def turn(number: int, parameters: dict[str, str]) -> tuple[JournalEvent, ...]:
    """As large as a turn of model, tool and model."""
    text, answer = f"Where is my order A-{number}? I ordered it on the 3rd.", "It left on Monday. " * 6
    step = {"text": answer, "blocks": ["OR9zShcCo2Q0UteIRO4rwcMC"] * 4, "usage": {"input": 900, "output": 40}}
    bodies = [
        (EventKind.TURN, Turn(id=f"t{number}", text=text)),
        *(("step", step | {"output": {"order": f"A-{number}", "total": 129.5}}) for _ in range(4)),
        (EventKind.REPLY, Reply(id=f"t{number}", messages=(Message(text=answer),), parameters=parameters)),
    ]
    return tuple(JournalEvent(kind=kind, actor="engine", at=time.time(), body=body) for kind, body in bodies)


def seal_only(tx: Transaction, turns: list[tuple[JournalEvent, ...]]) -> None:
    row = journal.lock(tx, "c")
    for events in turns:
        sealing.seal(tx, row, events)


async def measure(title: str, environ: dict[str, str], parameters: dict[str, str]) -> None:
    print(title)
    with tempfile.TemporaryDirectory() as folder:
        async with Store.open(Path(folder, "playcall.db"), environ, migrate=True) as store:
            await store.write(releases.deploy, RELEASE, "benchmark")
            await store.write(journal.append, "c", UnstoredEvents(events=(started(list(parameters)),)))
            turns = [turn(number, parameters) for number in range(TURNS)]
            with timed("  store a turn", TURNS):
                for number, events in enumerate(turns):
                    await store.write(
                        journal.append, "c", UnstoredEvents(stored=1 + number * len(events), events=events)
                    )
            with timed("    of which encoding, masking and salting", TURNS):
                await store.write(seal_only, turns)
            with timed(f"  verify {TURNS:,} turns"):
                assert (await verify_store(store)).intact
            with timed("  export them"):
                bundle = await inspection.export(store, "c", "benchmark")
            with timed("  verify the bundle"):
                assert verify_bundle(bundle).intact
            size = Path(folder, "playcall.db").stat().st_size
            with timed(f"  rewrite {size / 1e6:.0f} MB after an erasure"):
                await store.scrub()


def started(sensitive: list[str]) -> JournalEvent:
    rules = replace(rules_of(RELEASE), sensitive=tuple(sensitive))
    begin = Start(conversation="c", release=RELEASE.id, agent="shop", rules=rules, nonce="n")
    return JournalEvent(kind=EventKind.STARTED, actor="engine", at=time.time(), body=begin)


async def main() -> None:
    print("CPU time")
    await measure("Nothing to mask", {}, {})
    await measure("A sensitive value in every turn", {}, {"iban": "DE89370400440532013000"})
    await measure("Encrypted", {KEYS: generate_key()}, {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.parse_args()
    asyncio.run(main())
