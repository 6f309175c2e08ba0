"""What a turn asks, and the only reply that counts. The peers import it, so it needs no library."""

import asyncio
import itertools
import re
import time
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable

INSTRUCTIONS = "Help the customer with their orders. Look an order up or refund it, then say how it stands."
READ, WRITE = "Look up an order.", "Refund an order."
QUESTIONS = {"read": "Where is order {}?", "write": "Please refund order {}."}
STATUS = {"read": "shipped", "write": "refunded"}
TURN_SECONDS = 60
# Playcall summarises the start of a long conversation, so only this many turns must be in every prompt.
REMEMBERED_TURNS = 10

Send = Callable[[str, str], Awaitable[str]]


class WrongReply(Exception):
    pass


def reference(order: str, status: str) -> str:
    """Only the tool endpoint gives this, so a reply that has it went model, tool, model."""
    return f"R{zlib.crc32(f'{order} {status}'.encode()):08x}"


def answer(order: str, status: str, reference: str, messages: int) -> str:
    return f"Order {order} is {status}, reference {reference}. I have read {messages} messages."


class Customer:
    """Times turns and checks each reply. Every turn names a new order, so nothing can be cached."""

    def __init__(self, send: Send, patience: float = TURN_SECONDS) -> None:
        self._send, self._patience = send, patience
        self._orders = itertools.count(100_000)
        self.ages: Counter[str] = Counter()

    async def turn(self, conversation: str, work: str = "read") -> float:
        """Milliseconds until the reply."""
        order, status = f"A-{next(self._orders)}", STATUS[work]
        async with asyncio.timeout(self._patience):
            started = time.perf_counter()
            reply = await self._send(conversation, QUESTIONS[work].format(order))
            elapsed = time.perf_counter() - started
        read = int(found[1]) if (found := re.search(r"(\d+) messages", reply)) else 0
        if reply != answer(order, status, reference(order, status), read):
            raise WrongReply(f"Asked to {work} {order}, it said {reply!r}")
        if read < 4 * min(self.ages[conversation], REMEMBERED_TURNS):
            raise WrongReply(f"After {self.ages[conversation]} turns, the model got only {read} messages")
        self.ages[conversation] += 1
        return elapsed * 1000
