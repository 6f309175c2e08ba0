"""The peers' tools: one request each to the stub, on aiohttp, which is cheaper than Playcall's httpx."""

import os
from functools import cache

import aiohttp


@cache
def session() -> aiohttp.ClientSession:
    """Enter it for as long as the contender runs."""
    return aiohttp.ClientSession(os.environ["STUB_URL"], raise_for_status=True)


async def get_order(order_id: str) -> dict[str, str]:
    """Look up an order."""
    async with session().get(f"/orders/{order_id}") as response:
        return await response.json()


async def refund_order(order_id: str) -> dict[str, str]:
    """Refund an order."""
    async with session().post("/refunds", json={"order_id": order_id}) as response:
        return await response.json()
