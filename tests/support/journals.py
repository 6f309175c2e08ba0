"""Journals written straight into a real store, for tests that need no workflow."""

import itertools
import time

import msgspec

from playcall.authoring.folder import build_release
from playcall.core.journal import EventKind, JournalEvent, UnstoredEvents
from playcall.core.messages import Message
from playcall.engine.records.requests import Reply, Turn
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import Start
from playcall.store import releases
from playcall.store.journal import journal
from tests.support.agents import write_agent

CARD = "4111 1111 1111 1111"
SENSITIVE = {"agent.yaml": {"parameters": {"pin": {"sensitive": True}}}}


def release_with(folder, changes=None):
    return build_release(write_agent(folder / "agent", changes))


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.glob("playcall.*"))


class Writer:
    def __init__(self, store, conversation="c1"):
        self.store, self.id, self.count, self._turns = store, conversation, 0, itertools.count(1)

    async def start(self, release):
        await self.store.write(releases.deploy, release, "test")
        begin = Start(
            conversation=self.id, release=release.id, agent="shop", rules=rules_of(release), nonce="n"
        )
        await self.add((EventKind.STARTED, begin))
        return self

    async def add(self, *events):
        made = tuple(
            JournalEvent(
                kind=kind,
                actor="engine",
                at=time.time(),
                body=body,
                answers=body.id if kind == EventKind.REPLY else "",
            )
            for kind, body in events
        )
        await self.store.write(journal.append, self.id, UnstoredEvents(stored=self.count, events=made))
        self.count += len(made)

    async def turn(self, text, answer="Noted.", **parameters):
        name = f"t{next(self._turns)}"
        reply = Reply(id=name, messages=(Message(text=answer),), parameters=parameters)
        await self.add((EventKind.TURN, Turn(id=name, text=text)), (EventKind.REPLY, reply))
        return reply

    async def end(self):
        await self.add((EventKind.ENDED, {"state": "OK", "reason": ""}))

    async def entries(self, **options):
        return await self.store.read(journal.entries, self.id, **options)

    async def shown(self):
        """All that an onlooker can read, after the conversation's start."""
        return b"\n".join(entry.body for entry in await self.entries(masked=True, after=1)).decode()

    async def hashed(self):
        """The bodies that the chain covers, after the conversation's start."""
        sealed = await self.store.read(
            lambda tx: [journal.content_of(tx, row) for row in journal.rows(tx, self.id)]
        )
        return [msgspec.json.decode(each.body) for each in sealed[1:]]
