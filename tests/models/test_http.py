import asyncio
import time
from email.utils import formatdate

import httpx
import pytest

from playcall.activities.http import make_client, retry_after
from tests.models.wire import Reply, serving


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("7", 7), ("0.5", 0.5), ("-1", 0), ("Sun, 06 Nov 1994 08:49:37 GMT", 0), ("soon", None), ("inf", None)],
)
def test_retry_after(value, seconds):
    assert retry_after(httpx.Headers({"Retry-After": value})) == seconds


def test_retry_after_a_date():
    assert 3000 < retry_after({"retry-after": formatdate(time.time() + 3600, usegmt=True)}) <= 3600


async def test_no_request_waits_for_another_and_connections_are_used_again():
    barrier = asyncio.Barrier(150)

    async def respond(request):
        await barrier.wait()
        return Reply([request.path.encode()])

    async with serving(respond) as wire, make_client() as client:
        for _ in range(2):
            responses = await asyncio.gather(*(client.get(f"{wire.url}/{i}") for i in range(150)))
            assert [response.text for response in responses] == [f"/{i}" for i in range(150)]
    assert wire.connections < 300


async def test_a_cookie_does_not_pass_from_one_request_to_the_next():
    async with (
        serving(lambda request: Reply([], headers={"set-cookie": "who=customer-1"})) as wire,
        make_client() as client,
    ):
        await client.get(wire.url)
        await client.get(wire.url)
    assert "cookie" not in wire.requests[1].headers
