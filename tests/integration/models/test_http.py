import asyncio
import time
from email.utils import formatdate

import httpx
import pytest

from playcall.core.http import make_client, retry_after
from tests.integration.models.wire import Reply, serving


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


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
async def test_a_request_whose_connection_drops_is_not_sent_again(method):
    def respond(request):
        if request.method == method:
            raise ConnectionResetError
        return Reply([])

    async with serving(respond) as wire, make_client() as client:
        await client.get(wire.url)
        with pytest.raises(httpx.ReadError) as caught:
            await client.request(method, f"{wire.url}/?key=hunter2")
    assert [request.method for request in wire.requests] == ["GET", method]
    assert "hunter2" not in str(caught.value)


async def test_without_reuse_each_request_has_its_own_connection():
    async with serving(lambda request: Reply([])) as wire, make_client(reuse=False) as client:
        await client.post(wire.url)
        await client.post(wire.url)
    assert wire.connections == 2


async def test_an_address_goes_out_as_it_was_encoded():
    async with serving(lambda request: Reply([])) as wire, make_client() as client:
        await client.get(f"{wire.url}/a%2Fb/%2E%2E?q=a%26b%2Cc")
    assert wire.requests[0].path == "/a%2Fb/%2E%2E?q=a%26b%2Cc"


async def test_a_proxy_from_the_environment_is_used_except_for_loopback(monkeypatch):
    async with serving(lambda request: Reply([])) as wire, make_client() as client:
        monkeypatch.setenv("http_proxy", wire.url)
        monkeypatch.setenv("no_proxy", "elsewhere.invalid")
        await client.get("http://shop.invalid/orders")
        await client.get(f"{wire.url}/direct")
    assert [request.path for request in wire.requests] == ["http://shop.invalid/orders", "/direct"]


@pytest.mark.parametrize("reuse", [True, False])
async def test_a_proxy_of_another_kind_is_refused_before_anything_is_sent(monkeypatch, reuse):
    async with serving(lambda request: Reply([])) as wire, make_client(reuse=reuse) as client:
        monkeypatch.setenv("http_proxy", wire.url.replace("http", "socks5"))
        monkeypatch.setenv("no_proxy", "elsewhere.invalid")
        with pytest.raises(httpx.ProxyError, match="http or https"):
            await client.get("http://shop.invalid/orders")
    assert wire.connections == 0


async def test_a_sloppy_answer_to_a_write_is_still_an_answer():
    async with serving(lambda request: Reply([b"paid"], 204)) as wire, make_client(reuse=False) as client:
        assert (await client.post(wire.url)).status_code == 204
