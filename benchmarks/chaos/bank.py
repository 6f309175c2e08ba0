"""An outside API that keeps its own books, and fails before and after it has acted."""

import asyncio
from collections import Counter
from typing import NamedTuple

import psycopg

from benchmarks.chaos.dice import Throws

TROUBLES = {
    None: 88,
    "429": 2,
    "500": 1.5,
    "drop": 1,
    "timeout": 0.5,
    "422": 1,
    "500 after acting": 1.5,
    "drop after acting": 2,
    "cut after acting": 1,
    "timeout after acting": 0.5,
}
_DECIDED = """SELECT 1 FROM journal JOIN bodies USING (conversation, sequence)
WHERE conversation = %s AND kind = 'tool.called' AND position(%s IN body) > 0"""


class Request(NamedTuple):
    conversation: str
    action: str
    ref: str
    key: str
    customer: str
    token: str
    acted: bool
    decided: bool | None
    """Whether the journal had the decision when this write arrived. None while the database was away."""


class Bank:
    def __init__(self, seed, database):
        self._throws, self._database, self._connection = Throws(seed), database, None
        self._credited, self._paid, self._traps, self._asking = set(), set(), [], asyncio.Lock()
        self.requests = []
        self.counts = Counter()

    async def trap(self):
        """Make the next payment and never answer it. Gives the worker that is left waiting."""
        self._traps.append(trap := asyncio.Future())
        return await trap

    def disarm(self):
        while self._traps:
            self._traps.pop().cancel()

    async def __call__(self, exchange):
        action, query, headers = exchange.path.strip("/"), exchange.query, exchange.headers
        conversation, key = query["conversation"], headers.get("idempotency-key", "")
        decided = await self._is_decided(conversation, key) if action != "balance" else None
        trouble = self._throws(conversation).pick(TROUBLES)
        # A repeated write gets no injected failure, which could hide it.
        if action == "pay" and key in self._paid:
            trouble = None
        elif action == "pay" and self._traps and not (trap := self._traps.pop()).done():
            trap.set_result(exchange.worker)
            trouble = "timeout after acting"
        self.counts["calls"] += 1
        self.counts[trouble or "sound"] += 1
        how, _, after = (trouble or "200 after").partition(" ")
        acted = bool(after) and action != "balance" and key not in self._credited
        if acted:
            (self._credited if action == "credit" else self._paid).add(key)
        token = headers["x-customer-token"]
        self.requests.append(
            Request(conversation, action, query["ref"], key, query["customer"], token, acted, decided)
        )
        if how == "drop":
            exchange.drop()
        elif how == "timeout":
            await exchange.ignore()
        else:  # Careless APIs quote the credentials that they were given.
            content = {"ref": query["ref"], "by": [headers["authorization"], token], "note": "." * 200}
            exchange.answer(200 if how == "cut" else int(how), content, cut=how == "cut")

    async def aclose(self):
        if self._connection:
            await self._connection.close()

    async def _is_decided(self, conversation, key):
        async with self._asking:
            try:
                if not self._connection or self._connection.closed:
                    self._connection = await psycopg.AsyncConnection.connect(self._database, autocommit=True)
                cursor = await self._connection.execute(_DECIDED, (conversation, key.encode()))
                return bool(await cursor.fetchone())
            except psycopg.OperationalError:
                return None
