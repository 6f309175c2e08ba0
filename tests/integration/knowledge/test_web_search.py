import httpx
import pytest

from playcall.core.errors import DefinitionError
from playcall.tools.protocol import Throttled, ToolError, Uncertain
from tests.integration.models.wire import DROP, HANG, Reply, json_reply, serving
from tests.support.clock import TIMEOUT, timing_out

KEY = "AIza-test-key"


def searxng(tool, wire, **settings):
    settings |= {"web_search": "searxng", "base_url": {"env": "SEARXNG_URL"}}
    return tool(settings, environ={"SEARXNG_URL": wire.url + "/"})


def gemini(tool, wire, **settings):
    environ = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": wire.url}
    return tool({"web_search": "gemini", **settings}, environ=environ)


def candidate(text, **more):
    return json_reply({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **more}]})


async def test_searxng_results_become_snippets(tool):
    results = [
        {"url": "javascript:void(0)", "title": "Script", "content": "No."},
        {"url": "https://a.example", "title": "Bare", "content": None},
        *({"url": f"https://{n}.example", "title": n, "content": f"Text {n}."} for n in "bc"),
    ]
    async with serving(lambda request: json_reply({"results": results})) as wire:
        result = await searxng(tool, wire, snippets=1).search("!!g tea & format=csv", language="pt-BR")
    snippet = {"title": "b", "uri": "https://b.example", "text": "Text b."}
    assert result == {"answer": "Text b.", "snippets": [snippet]}
    url = httpx.URL(wire.requests[0].path)
    assert url.path == "/search"
    assert dict(url.params) == {
        "q": "g tea & format=csv",
        "format": "json",
        "language": "pt",
        "safesearch": "1",
    }


async def test_gemini_searches_in_a_call_of_its_own(tool):
    grounding = {
        "groundingChunks": [{"web": {"uri": f"https://{n}.example", "title": n}} for n in ("unused", "post")],
        "groundingSupports": [{"segment": {"text": "A strike is on."}, "groundingChunkIndices": [1, 9]}],
    }
    async with serving(
        lambda request: candidate("Yes. A strike is on.", groundingMetadata=grounding)
    ) as wire:
        result = await gemini(tool, wire, model="gemini-test").search("Is the post on strike?")
    snippet = {"title": "post", "uri": "https://post.example", "text": "A strike is on."}
    assert result == {"answer": "Yes. A strike is on.", "snippets": [snippet]}
    (request,) = wire.requests
    assert request.path.endswith("/models/gemini-test:generateContent")
    assert request.json["tools"] == [{"googleSearch": {}}]


@pytest.mark.parametrize(
    ("service", "reply"),
    [
        (searxng, json_reply({"results": []})),
        (gemini, candidate("From memory, with no source.")),
        (gemini, json_reply({"promptFeedback": {"blockReason": "SAFETY"}})),
    ],
)
async def test_with_no_source_the_answer_is_the_fallback(tool, service, reply):
    async with serving(lambda request: reply) as wire:
        assert await service(tool, wire).search("q", fallback="Sorry.") == {
            "answer": "Sorry.",
            "snippets": [],
        }


@pytest.mark.parametrize("service", [searxng, gemini])
@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (json_reply({"error": {"message": f"bad key {KEY}"}}, 403), ToolError),
        (json_reply({}, 429, {"retry-after": "7"}), Throttled),
        (json_reply({}, 503), Uncertain),
        (Reply([b"{", DROP]), Uncertain),
        (Reply([HANG]), Uncertain),
    ],
)
async def test_a_failure_says_whether_to_try_again(tool, service, reply, kind):
    async with serving(lambda request: reply) as wire:
        searching = service(tool, wire, timeout=TIMEOUT).search("q")
        with pytest.raises(ToolError) as raised:
            await (timing_out(searching, once=lambda: wire.requests) if HANG in reply.pieces else searching)
    assert type(raised.value) is kind
    assert KEY not in str(raised.value)
    assert getattr(raised.value, "retry_after", 7) == 7


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply([b"<html>"]), "not SearXNG's JSON"),
        (Reply([b" " * 6_000_000]), "sent over"),
        (json_reply({"results": [], "unresponsive_engines": [["x", "timeout"]]}), "did not answer"),
    ],
)
async def test_an_unusable_answer_is_not_taken_for_no_results(tool, reply, cause):
    async with serving(lambda request: reply) as wire:
        with pytest.raises(ToolError, match=cause):
            await searxng(tool, wire).search("q")


async def test_missing_settings_are_named(tool):
    with pytest.raises(ToolError, match="SEARXNG_URL"):
        await tool({"web_search": "searxng", "base_url": {"env": "SEARXNG_URL"}}).search("q")
    with pytest.raises(ToolError, match="GEMINI_API_KEY"):
        tool({"web_search": "gemini"})
    with pytest.raises(DefinitionError, match="http or https"):
        tool({"web_search": "searxng", "base_url": "localhost:8080"})
