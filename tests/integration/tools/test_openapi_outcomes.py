import asyncio
import gzip

import pytest

from playcall.tools.protocol import NotSent, Throttled, ToolError, Uncertain
from tests.support.clock import TIMEOUT, timing_out
from tests.support.shapes import NUMBER, TEXT, record

BOTH = pytest.mark.parametrize("route", ["GET /a", "POST /a"])


async def failure(call):
    with pytest.raises(ToolError) as caught:
        await call
    return caught.value


@pytest.mark.parametrize(
    ("status", "body", "kind", "message"),
    [
        (404, b"", ToolError, "404 Not found"),
        (422, {"error": "trop tôt"}, ToolError, '422 Unprocessable entity: {"error":"trop tôt"}'),
        (400, b"x" * 9000, ToolError, "400 Bad request: " + "x" * 500),
        (429, b"", Throttled, "429 Too many requests"),
        (503, b"down\n", Uncertain, "503 Service unavailable: down"),
    ],
    ids=range(5),
)
async def test_the_status_decides_the_error(api, server, status, body, kind, message):
    server.answer(status, body, retry_after=7)
    error = await failure(api("POST /a").call())
    assert (type(error), str(error), len(server.requests)) == (kind, message, 1)
    assert getattr(error, "retry_after", 7) == 7


@BOTH
async def test_a_refused_connection_sent_nothing(api, server, route):
    server.stop()
    assert type(await failure(api(route).call())) is NotSent


@pytest.mark.parametrize("fault", ["drop", "hang"])
async def test_a_lost_answer_is_uncertain_and_not_repeated(api, server, fault):
    server.then(fault)
    calling = failure(api("POST /a", timeout=TIMEOUT).call())
    error = await (timing_out(calling, once=lambda: server.requests) if fault == "hang" else calling)
    assert (type(error), len(server.requests)) == (Uncertain, 1)


async def test_a_write_never_uses_a_kept_connection(api, server):
    tool = api(paths={"/w": {"post": {"operationId": "write"}}}, idempotency_header="X-Request-Id")
    for name in ("act", "write", "act", "write"):
        await tool.call(name=name)
    assert [request.connection for request in server.requests] == [1, 2, 1, 3]
    assert [request.headers.get("x-request-id") for request in server.requests] == [None, "k-1"] * 2


async def test_a_body_that_stops_short_fails_a_read_but_not_a_write(api, server):
    for _ in range(2):
        server.answer(200, b'{"a":', content_length=99)
    calls = (api(route, timeout=TIMEOUT).call() for route in ("GET /a", "POST /a"))
    both = asyncio.gather(*calls, return_exceptions=True)
    read, write = await timing_out(both, once=lambda: len(server.requests) == 2)
    assert type(read) is Uncertain
    assert write == {"_warning": "The call succeeded (200 OK), but its answer was lost."}


@BOTH
async def test_a_success_that_breaks_its_schema_is_passed_on_with_a_warning(api, server, route):
    tool = api(route, result=record("total", "password", total=NUMBER, password=TEXT | {"writeOnly": True}))
    server.answer(200, {"total": 5})
    server.answer(200, {"total": "5"})
    assert await tool.call() == {"total": 5}
    output = await tool.call()
    assert output["total"] == "5"
    assert "succeeded" in output["_warning"]
    assert "total does not meet `type: number`" in output["_warning"]


@BOTH
async def test_a_huge_answer_is_cut(api, server, route):
    server.answer(200, {"id": "A-1", "lines": [{"n": 123456789, "private": "x"}] * 100_000})
    output = await api(route, actions={"act": {"fields": ["id", "lines.n"]}}).call()
    assert (output["id"], len(server.requests)) == ("A-1", 1)
    assert "cut" in output["_warning"]
    assert 1000 < len(output["lines"]) < 40_000
    assert all(line in ({"n": 123456789}, {}) for line in output["lines"])


async def test_the_limit_counts_unpacked_bytes(api, server):
    server.answer(
        200, gzip.compress("é".encode() * 500_000), content_encoding="gzip", content_type="text/plain"
    )
    assert (await api(max_response_bytes=1000).call())["response"] == "é" * 500


@pytest.mark.parametrize(
    ("status", "body", "media", "expected"),
    [
        (204, b"", "application/json", {"status": "204 No content"}),
        (200, b"\xef\xbb\xbf[1]", "text/plain", [1]),
        (200, b"0123", "text/plain", "0123"),
        (200, b"caf\xe9", "text/plain; charset=latin-1", "café"),
        (200, b"{oops", "application/json", {"_warning": "not valid JSON", "response": "{oops"}),
        (200, b"%PDF\xff", "application/pdf", {"_warning": "application/pdf, which cannot be shown"}),
    ],
)
async def test_other_answers_to_a_write(api, server, status, body, media, expected):
    server.answer(status, body, content_type=media)
    output = await api("POST /a").call()
    if "_warning" in expected:
        assert expected["_warning"] in output["_warning"]
        output["_warning"] = expected["_warning"]
    assert output == expected


async def test_a_login_page_is_no_answer_to_a_read(api, server):
    server.answer(200, b"<html>Log in</html>", content_type="text/html")
    assert "web page" in str(await failure(api(result=record(a=TEXT)).call()))


async def test_fields_trim_through_lists(api, server):
    server.answer(
        200, [{"id": 1, "card": "4", "to": {"city": "Oslo", "street": "x"}, "all": {"a": 1, "b": 2}}]
    )
    output = await api(actions={"act": {"fields": ["id", "to.city", "all.a", "all"]}}).call()
    assert output == [{"id": 1, "to": {"city": "Oslo"}, "all": {"a": 1, "b": 2}}]


@pytest.mark.parametrize(("route", "status"), [("GET /a", 302), ("POST /a", 307)])
async def test_redirects_stay_on_the_same_origin(api, server, make_server, route, status):
    other, tool = await make_server(), api(route, body=record(a=TEXT))
    server.answer(status, location="/a/")
    await tool.call({"a": "1"})
    assert (server.last.target, server.last.json) == ("/a/", {"a": "1"})
    for location in [other.url, "http://[bad", "mailto:x", *["/loop"] * 6]:
        server.answer(status, location=location)
    for _ in range(4):
        assert isinstance(await failure(tool.call()), ToolError)
    assert (other.connections, server.answers) == (0, [])


async def test_a_redirect_after_a_write(api, server):
    server.answer(303, location="/orders/1")
    server.answer(302, location="/login")
    assert await api("POST /a").call() == {"status": "303 See other"}
    assert type(await failure(api("POST /a").call())) is Uncertain
    assert len(server.requests) == 2


async def test_cookies_do_not_pass_between_calls(api, server):
    server.answer(set_cookie="customer=customer-1")
    tool = api()
    await tool.call()
    await tool.call()
    assert "cookie" not in server.last.headers


async def test_an_unchosen_model_writes_only_to_loopback(api, server, make_server, monkeypatch):
    proxy = await make_server()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    await api("POST /a").call(loopback_writes_only=True)
    error = await failure(api("POST /a", base_url="http://shop.invalid").call(loopback_writes_only=True))
    assert (type(error), len(server.requests), proxy.connections) == (ToolError, 1, 0)
    assert "--model" in str(error)
    await api("GET /a", base_url="http://shop.invalid").call(loopback_writes_only=True)
    assert proxy.last.target == "http://shop.invalid/a"
