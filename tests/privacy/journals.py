"""Journals written straight into a real store, for tests that need no workflow."""

import itertools
import time

import msgspec

from playcall.authoring.folder import build_release
from playcall.playbooks.facts import Fact, Kind, Unstored
from playcall.playbooks.machine.requests import Reply, Said, Turn
from playcall.playbooks.machine.rules import rules_of
from playcall.playbooks.machine.step import Start
from playcall.store import journal, releases
from tests.support.engine import write_agent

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
        await self.add((Kind.STARTED, begin))
        return self

    async def add(self, *facts):
        made = tuple(
            Fact(
                kind=kind,
                actor="engine",
                at=time.time(),
                body=body,
                answers=body.id if kind == Kind.REPLY else "",
            )
            for kind, body in facts
        )
        await self.store.write(journal.append, self.id, Unstored(stored=self.count, facts=made))
        self.count += len(made)

    async def turn(self, text, answer="Noted.", **parameters):
        name = f"t{next(self._turns)}"
        reply = Reply(id=name, messages=(Said(text=answer),), parameters=parameters)
        await self.add((Kind.TURN, Turn(id=name, text=text)), (Kind.REPLY, reply))
        return reply

    async def end(self):
        await self.add((Kind.ENDED, {"state": "OK", "reason": ""}))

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
