"""Playcall 0.1.0 passed its tests and failed on real providers. These servers must catch what it sent.

`first_release.json` holds requests that `playcall test` made in that release, for the demo's agent and for small
agents with one awkward feature each. It reached every provider but Gemini through OPENAI_BASE_URL.
"""

import json
from pathlib import Path

import httpx
import pytest

from tests.support.providers import provider_server

RECORDED = json.loads(Path(__file__).with_name("first_release.json").read_text("utf-8"))


@pytest.fixture(scope="module")
async def replay():
    """Sends a recorded request to its provider, and gives the server and the response."""

    async def replay(name, *, path=None, failure=None):
        request = RECORDED[name]
        async with provider_server(request["provider"]) as server:
            if failure:
                server.fail(failure)
            key = server.api_key or "none"
            headers = {"authorization": f"Bearer {key}", "x-goog-api-key": key, "connection": "close"}
            url = server.url + (path or request["path"])
            return server, await client.post(url, json=request["body"], headers=headers)

    async with httpx.AsyncClient(trust_env=False) as client:
        yield replay


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("default_gemini", "alias_on_v1"),
        ("default_openai", "retired_model"),
        ("current_gpt", "max_tokens"),
        ("current_gpt_second_try", "tools_while_reasoning"),
        ("demo_on_claude", "temperature_deprecated"),
        ("result_on_deepseek", "reasoning_content_required"),
        ("result_on_openrouter", "reasoning_details_required"),
        ("array_without_items", "array_without_items"),
        ("many_functions", "too_many_functions"),
        ("odd_argument_names", "property_key"),
        ("name_with_a_digit_first", "function_name"),
        ("ref_in_result", "ref_in_result"),
        ("example_on_template", "roles_alternate"),
        ("demo_on_mistral", "unknown_field"),
        ("demo_on_mistral_second_try", "role_order"),
    ],
)
async def test_the_request_is_refused(name, rule, replay):
    """A second try is what the release sent after the server had turned down an optional field."""
    server, response = await replay(name)
    assert response.is_client_error
    assert [name for name, _ in server.refused] == [rule]


async def test_the_placeholder_signatures_of_its_examples_are_accepted(replay):
    request = RECORDED["default_gemini"]
    server, response = await replay("default_gemini", path=request["path"].replace("/v1/", "/v1beta/"))
    assert "thoughtSignature" in json.dumps(request["body"])
    assert (response.status_code, server.refused) == (200, [])


async def test_thinking_leaves_no_room_for_the_demos_answer(replay):
    server, response = await replay("demo_on_ollama")
    choices = [
        json.loads(line[6:])["choices"] for line in response.text.splitlines() if line.startswith("data: {")
    ]
    assert server.asked[0].thinking
    assert "".join(choice["delta"].get("content", "") for each in choices for choice in each) == ""
    assert choices[-2][0]["finish_reason"] == "length"


async def test_ollama_silently_loses_the_start_of_a_long_conversation(replay):
    server, response = await replay("long_conversation")
    assert "My order is A-1." in json.dumps(RECORDED["long_conversation"])
    assert response.is_success
    assert "My order is A-1." not in server.asked[0]


async def test_azure_reports_a_blocked_prompt_as_a_bad_request(replay):
    _, response = await replay("plain_on_azure", failure="blocked_prompt")
    assert (response.status_code, response.json()["error"]["code"]) == (400, "content_filter")
