"""The stand-ins for model providers are themselves checked: against the vendors' SDKs, and rule by rule."""

import asyncio
import json
import re
from contextlib import ExitStack, closing

import anthropic
import boto3
import httpx
import openai
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError
from google import genai
from google.genai import types
from starlette.responses import Response

from tests.integration.providers.wire_requests import (
    ACCEPTED,
    ENDPOINTS,
    FUNCTION,
    GONE,
    REFUSED,
    SCHEMA,
    changed,
    user,
)
from tests.support.model import Says, call
from tests.support.providers import PARTIAL, PROVIDERS, REASONING, provider_server
from tests.support.providers.claude import BINDING_BETA

QUESTION = "Where is A-1?"
LONG = "Be brief. " * 2000
NEED_AN_ANSWER = {"item_without_its_reasoning", "reasoning_without_its_item", "thinking_bound_to_prefix"}


@pytest.fixture(scope="module")
async def http():
    async with httpx.AsyncClient(trust_env=False, limits=httpx.Limits(max_keepalive_connections=0)) as client:
        yield client


@pytest.fixture
def send(http):
    """Posts an endpoint's valid request, with changes."""

    async def send(server, endpoint, changes=None, *, stream=False):
        _, path, body = ENDPOINTS[endpoint]
        body = changed({"model": server.model, "PATH": path, "HEADERS": {}} | body, changes or {})
        path, headers = body.pop("PATH"), body.pop("HEADERS")
        if "{model}" in path:
            path = path.format(model=body.pop("model"))
            path = (
                path.replace(":gen", ":streamGen").replace("converse", "converse-stream") if stream else path
            )
        elif stream:
            body["stream"] = True
        key = getattr(server, "token", server.api_key) or "none"
        valid = {"authorization": f"Bearer {key}", "x-goog-api-key": key, "anthropic-version": "2023-06-01"}
        return await http.post(server.url + path, json=body, headers=valid | headers)

    return send


def serving(endpoint):
    return provider_server(ENDPOINTS[endpoint][0])


def script_a_call(server):
    server.answers(Says("Let me look.") + call("get_order", id="A-1"), "It has shipped.")


def assert_round_trip(server):
    first, second = server.asked
    assert server.refused == []
    assert (first.system, first.last) == ("Be brief.", QUESTION)
    assert first.functions == {"get_order": {"description": "Looks up an order.", "parameters": SCHEMA}}
    assert second.messages[1] == {
        "role": "assistant",
        "text": "Let me look.",
        "calls": [("get_order", {"id": "A-1"})],
    }
    assert second.after_call
    assert "shipped" in second


def google_client(server, monkeypatch):
    for name, value in server.environ.items():
        monkeypatch.setenv(name, value)
    options = types.HttpOptions(base_url=server.url)
    if server.api_key:
        return genai.Client(vertexai=False, api_key=server.api_key, http_options=options).aio
    return genai.Client(vertexai=True, project="shop", location="global", http_options=options).aio


@pytest.fixture(scope="module")
def aws():
    """Makes a client. One session for all, because each new one reads the service models again."""
    with pytest.MonkeyPatch.context() as patch, ExitStack() as clients:
        for name, value in PROVIDERS["bedrock"]().environ.items():
            patch.setenv(name, value)
        session = boto3.Session()

        def client(server, service, secret=None):
            made = session.client(
                service,
                region_name=server.environ["AWS_REGION"],
                endpoint_url=server.url,
                aws_access_key_id=server.environ["AWS_ACCESS_KEY_ID"],
                aws_secret_access_key=secret or server.environ["AWS_SECRET_ACCESS_KEY"],
                config=Config(retries={"total_max_attempts": 1}),
            )
            return clients.enter_context(closing(made))

        yield client


@pytest.mark.parametrize("provider", ["gemini", "vertex"])
async def test_googles_sdk_makes_a_call_lists_models_and_searches(provider, monkeypatch):
    async with provider_server(provider) as server, google_client(server, monkeypatch) as client:
        script_a_call(server)
        function = {
            "name": "get_order",
            "description": FUNCTION["description"],
            "parameters_json_schema": SCHEMA,
        }
        config = {
            "system_instruction": "Be brief.",
            "tools": [{"function_declarations": [function]}],
            "thinking_config": {"include_thoughts": True, "thinking_level": "LOW"},
        }

        async def ask(*contents):
            stream = await client.models.generate_content_stream(
                model=server.model, contents=list(contents), config=config
            )
            return [chunk async for chunk in stream]

        chunks = await ask(QUESTION)
        thought, *_, made = (part for chunk in chunks for part in chunk.parts)
        result = {"id": made.function_call.id, "name": "get_order", "response": {"output": "shipped"}}
        answer = await ask(
            QUESTION,
            types.ModelContent([types.Part(text="Let me look."), made]),
            types.UserContent([types.Part(function_response=result)]),
        )
        assert_round_trip(server)
        assert (thought.text, chunks[-1].usage_metadata.thoughts_token_count) == (REASONING, 250)
        assert "".join(chunk.text or "" for chunk in answer) == "It has shipped."
        assert (made.function_call.id is None) == (provider == "vertex")

        names = [
            model.name.rpartition("/")[2] async for model in await client.models.list(config={"page_size": 5})
        ]
        assert server.model in names
        assert not {"gemini-2.0-flash", "gemini-flash-latest"} & set(names)
        assert (await client.models.get(model=server.model)).name.endswith(server.model)

        server.answers("It is sunny.")
        search = {"tools": [{"google_search": {}}]}
        found = await client.models.generate_content(model=server.model, contents="Weather?", config=search)
        assert found.candidates[0].grounding_metadata.grounding_supports[0].segment.text == "It is sunny."

        server.fail("mid_stream")
        with pytest.raises(genai.errors.ServerError, match="overloaded"):
            await ask(QUESTION)


def openai_client(server, endpoint):
    base = ENDPOINTS[endpoint][1].removesuffix("/responses").removesuffix("/chat/completions")
    return openai.AsyncOpenAI(base_url=server.url + base, api_key=server.api_key or "none", max_retries=0)


@pytest.mark.parametrize("provider", ["openai", "azure"])
async def test_openais_sdk_makes_a_call_through_responses(provider):
    async with provider_server(provider) as server, openai_client(server, provider) as client:
        script_a_call(server)

        async def ask(*items):
            options = {"instructions": "Be brief.", "store": False, "reasoning": {"summary": "auto"}}
            tools = [{"type": "function", "strict": False, **FUNCTION}]
            async with client.responses.stream(
                model=server.model, input=list(items), tools=tools, **options
            ) as stream:
                return [event async for event in stream][-1].response.to_dict(warnings=False)

        output = (await ask(user(QUESTION)))["output"]
        output[1]["content"][0].pop("parsed", None)
        output[2].pop("parsed_arguments", None)
        result = {"type": "function_call_output", "call_id": output[2]["call_id"], "output": "shipped"}
        answer = await ask(user(QUESTION), *output, result)
        assert_round_trip(server)
        assert output[0]["summary"][0]["text"] == REASONING
        assert answer["output"][1]["content"][0]["text"] == "It has shipped."

        # Azure lists models that could be deployed, and not its deployments.
        names = {model.id async for model in client.models.list()}
        assert "gpt-6.2-sol" in names
        assert "support-bot" not in names


@pytest.mark.parametrize(
    ("endpoint", "options"),
    [
        ("openai-chat", {"model": "gpt-6-luna", "reasoning_effort": "none"}),
        ("azure-chat", {"reasoning_effort": "none"}),
        ("anthropic-chat", {}),
        ("ollama-chat", {}),
        ("openrouter", {}),
        ("openrouter", {"model": "google/gemini-3.8-flash"}),
        ("openrouter", {"model": "openai/gpt-6-luna"}),
        ("deepseek", {}),
        ("mistral", {}),
        ("template", {}),
    ],
)
async def test_openais_sdk_makes_a_call_through_chat_completions(endpoint, options):
    async with serving(endpoint) as server, openai_client(server, endpoint) as client:
        script_a_call(server)

        async def ask(*messages):
            request = {"model": server.model, "tools": [{"type": "function", "function": FUNCTION}]} | options
            messages = [{"role": "system", "content": "Be brief."}, user(QUESTION), *messages]
            async with client.chat.completions.stream(messages=messages, **request) as stream:
                return (
                    (await stream.get_final_completion())
                    .choices[0]
                    .message.to_dict(exclude_none=True, warnings=False)
                )

        made = await ask()
        answer = await ask(
            made, {"role": "tool", "tool_call_id": made["tool_calls"][0]["id"], "content": "shipped"}
        )
        assert_round_trip(server)
        assert answer["content"] == "It has shipped."

        server.fail("mid_stream")
        with pytest.raises(openai.APIError, match=r"had an error|disconnected"):
            await ask()


async def test_anthropics_sdk_makes_a_call_and_lists_models():
    async with (
        provider_server("anthropic") as server,
        anthropic.AsyncAnthropic(base_url=server.url, api_key=server.api_key, max_retries=0) as client,
    ):
        script_a_call(server)

        async def ask(*messages):
            async with client.messages.stream(
                model=server.model,
                max_tokens=4096,
                system="Be brief.",
                messages=[user(QUESTION), *messages],
                tools=[{"name": "get_order", "description": FUNCTION["description"], "input_schema": SCHEMA}],
                thinking={"type": "adaptive", "display": "summarized"},
            ) as stream:
                return (await stream.get_final_message()).content

        made = await ask()
        result = {"type": "tool_result", "tool_use_id": made[2].id, "content": "shipped"}
        answer = await ask({"role": "assistant", "content": made}, user([result]))
        assert_round_trip(server)
        assert (made[0].thinking, answer[1].text) == (REASONING, "It has shipped.")

        models = [
            anthropic.types.ModelInfo.model_validate(m.to_dict()) async for m in client.models.list(limit=3)
        ]
        assert [model.id for model in models] == [
            name for name, model in server.models.items() if not model.retired
        ]
        assert not models[1].capabilities.thinking.types.disabled.supported
        assert (await client.models.retrieve("claude-sonnet-4-20250514")).lifecycle == "retired"

        server.fail("mid_stream")
        with pytest.raises(anthropic.APIStatusError, match="overloaded_error"):
            await ask()


async def test_boto3_makes_a_call_and_lists_models(aws):
    def converse(server):
        def ask(*messages, secret=None):
            tool = {
                "name": "get_order",
                "description": FUNCTION["description"],
                "inputSchema": {"json": SCHEMA},
            }
            stream = aws(server, "bedrock-runtime", secret).converse_stream(
                modelId=server.application_profile,
                system=[{"text": "Be brief."}],
                messages=[user([{"text": QUESTION}]), *messages],
                toolConfig={"tools": [{"toolSpec": tool}]},
            )["stream"]
            with closing(stream):
                return [
                    fields.get("delta") or fields.get("start") or fields
                    for event in stream
                    for fields in event.values()
                ]

        events = ask()
        thought = {key: value for event in events for key, value in event.get("reasoningContent", {}).items()}
        use, *pieces = (event["toolUse"] for event in events if "toolUse" in event)
        use["input"] = json.loads("".join(piece["input"] for piece in pieces))
        made = [{"reasoningContent": {"reasoningText": thought}}, {"text": "Let me look."}, {"toolUse": use}]
        result = {"toolResult": {"toolUseId": use["toolUseId"], "content": [{"text": "shipped"}]}}
        answer = ask({"role": "assistant", "content": made}, user([result]))
        assert_round_trip(server)
        assert "".join(event.get("text", "") for event in answer) == "It has shipped."

        control = aws(server, "bedrock")
        on_demand = control.list_foundation_models(byInferenceType="ON_DEMAND", byOutputModality="TEXT")
        assert [model["modelId"] for model in on_demand["modelSummaries"]] == ["amazon.nova-pro-v1:0"]
        profiles = control.list_inference_profiles()["inferenceProfileSummaries"]
        assert server.model in [profile["inferenceProfileId"] for profile in profiles]
        own = control.get_inference_profile(inferenceProfileIdentifier=server.application_profile)
        name = own["models"][0]["modelArn"].rpartition("/")[2]
        assert (
            control.get_foundation_model(modelIdentifier=name)["modelDetails"]["providerName"] == "Anthropic"
        )

        with pytest.raises(ClientError, match="InvalidSignatureException"):
            ask(secret="wrong")
        server.fail("mid_stream")
        with pytest.raises(ClientError, match="internalServerException"):
            ask()

    async with provider_server("bedrock") as server:
        script_a_call(server)
        await asyncio.to_thread(converse, server)


async def test_ollama_streams_a_call_and_describes_its_models(send, http):
    async with provider_server("ollama") as server:
        script_a_call(server)
        opening = ENDPOINTS["ollama"][2]["messages"][:2]
        first = await send(server, "ollama", {"messages": opening}, stream=True)
        thought, *_, made, last = map(json.loads, first.text.splitlines())
        messages = [
            *opening,
            made["message"] | {"content": "Let me look."},
            {"role": "tool", "content": "shipped"},
        ]
        answer = await send(server, "ollama", {"messages": messages, "options.num_ctx": 8192})
        assert_round_trip(server)
        assert (thought["message"]["thinking"], last["done_reason"]) == (REASONING, "stop")
        assert answer.json()["message"]["content"] == "It has shipped."

        assert server.loads == [(server.model, 4096), (server.model, 8192)]
        await http.post(f"{server.url}/api/generate", json={"model": "llama3.2"})
        loaded = (await http.get(f"{server.url}/api/ps")).json()["models"]
        assert [model["context_length"] for model in loaded] == [8192, 4096]
        assert len((await http.get(f"{server.url}/api/tags")).json()["models"]) == len(server.models)
        shown = (await http.post(f"{server.url}/api/show", json={"model": "gemma3:1b"})).json()
        assert (shown["capabilities"], shown["model_info"]["gemma3.context_length"]) == (
            ["completion"],
            32_768,
        )


async def test_ollama_silently_drops_old_messages_and_parts_of_schemas(send):
    changes = {
        "messages.1.content": LONG,
        "tools.0.function.parameters.properties.id": {"$ref": "#/$defs/id"},
    }
    async with provider_server("ollama") as server:
        await send(server, "ollama", changes)
        await send(server, "ollama", changes | {"options.num_ctx": 8192})
        await send(server, "ollama-chat", changes | {"options.num_ctx": 8192})
    assert [len(asked.messages) for asked in server.asked] == [2, 3, 2]
    assert server.asked[0].system == "Be brief."
    assert server.asked[0].functions["get_order"]["parameters"]["properties"] == {"id": {}}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_rule_cites_a_source(provider):
    citation = r"https://\S+|[\w.-]+/[\w.-]+(#\d+|, \S+)|[\w-]+ \d[\d.]*, \S+( \(observed\))?"
    rules = PROVIDERS[provider]().rules
    assert rules
    for rule in rules:
        assert all(re.fullmatch(citation, each) for each in rule.source.split("; ")), rule.source


def test_every_rule_has_a_request_that_breaks_it():
    covered = set()
    for endpoint, cases in REFUSED.items():
        provider, path, _ = ENDPOINTS[endpoint]
        server = PROVIDERS[provider]()
        api = next(api for pattern, api in server.apis.items() if re.fullmatch(pattern, path))
        # Of two rules with one name, the one that is checked first is the one that the request breaks.
        by_name = {rule.name: rule.check for rule in reversed([server.credentials, *api.rules]) if rule}
        covered |= {by_name[name] for name, _ in cases}
    rules = [rule for server in PROVIDERS.values() for rule in server().rules]
    assert {rule.name for rule in rules if rule.check not in covered} == NEED_AN_ANSWER


@pytest.mark.parametrize("endpoint", REFUSED)
async def test_each_bad_request_is_refused_by_its_rule(endpoint, send):
    async with serving(endpoint) as server:
        statuses = [(await send(server, endpoint, changes)).status_code for _, changes in REFUSED[endpoint]]
    assert [name for name, _ in server.refused] == [name for name, _ in REFUSED[endpoint]]
    assert all(400 <= status < 500 for status in statuses)
    assert server.asked == []


@pytest.mark.parametrize(("endpoint", "changes"), [*((endpoint, {}) for endpoint in ENDPOINTS), *ACCEPTED])
async def test_a_valid_request_is_answered(endpoint, changes, send):
    async with serving(endpoint) as server:
        server.answers("It has shipped.")
        assert "It has shipped." in (await send(server, endpoint, changes)).text


async def test_openai_wants_reasoning_and_the_item_after_it_sent_back_together(send):
    async with provider_server("openai") as server:
        reasoning, message = (await send(server, "openai")).json()["output"]
        anonymous = changed(message, {"id": GONE})
        for items, store in [
            ([message], False),
            ([reasoning], False),
            ([reasoning, anonymous], True),
            ([reasoning, anonymous], False),
            ([anonymous], False),
        ]:
            await send(server, "openai", {"input": [user("Hi"), *items, user("Well?")], "store": store})
    assert [name for name, _ in server.refused] == [
        "item_without_its_reasoning",
        *["reasoning_without_its_item"] * 2,
    ]
    assert len(server.asked) == 3


async def test_claude_binds_its_thinking_to_all_that_came_before(send):
    async with provider_server("anthropic") as server:
        messages = [user("Hi")]
        for _ in range(3):
            answer = (await send(server, "anthropic", {"messages": messages})).json()
            messages += [{"role": "assistant", "content": answer["content"]}, user("Go on.")]

        async def refused(changes):
            return (await send(server, "anthropic", {"messages": messages} | changes)).is_error

        assert await refused({"system": "Be long."})
        assert await refused({"tools": GONE})
        assert await refused({"messages.0.content": "Hello"})
        assert await refused({"messages.3.content.0": GONE})
        assert [name for name, _ in server.refused] == ["thinking_bound_to_prefix"] * 4

        assert not await refused({"messages.1.content.0": GONE})
        assert not await refused({"tools.0.cache_control.type": "ephemeral"})
        assert not await refused({"system": "Be long.", "model": "claude-opus-4-8"})
        drop = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        assert not await refused(
            {"system": "Be long.", "thinking": drop, "HEADERS": {"anthropic-beta": BINDING_BETA}}
        )


async def test_openrouter_keeps_the_vendors_error_in_its_metadata(send):
    async with provider_server("openrouter") as server:
        error = (await send(server, "openrouter", {"model": "google/gemini-3.8-flash"})).json()["error"]
    assert error["message"] == "Provider returned error"
    assert "missing a thought_signature" in json.loads(error["metadata"]["raw"])["error"]["message"]


async def test_only_openrouters_key_endpoint_checks_the_key(http):
    async with provider_server("openrouter") as server:
        answers = [await http.get(f"{server.url}/api/v1/{path}") for path in ("models", "key")]
    assert [answer.status_code for answer in answers] == [200, 401]


@pytest.mark.parametrize(
    ("endpoint", "limit", "ending"),
    [
        ("gemini", "generationConfig.maxOutputTokens", "MAX_TOKENS"),
        ("openai", "max_output_tokens", "max_output_tokens"),
        ("anthropic", "max_tokens", "max_tokens"),
        ("bedrock", "inferenceConfig.maxTokens", "max_tokens"),
        ("ollama", "options.num_predict", "length"),
        ("openrouter", "max_tokens", "length"),
        ("deepseek", "max_tokens", "length"),
    ],
)
async def test_thinking_uses_up_a_small_output_limit(endpoint, limit, ending, send):
    async with serving(endpoint) as server:
        answer = await send(server, endpoint, {limit: 500})
    assert server.asked[0].thinking
    assert f'"{ending}"' in answer.text
    assert "You said" not in answer.text


_MARK = {"type": "text", "text": LONG, "cache_control": {"type": "ephemeral"}}
_BREAKPOINT = {"type": "input_text", "text": LONG, "prompt_cache_breakpoint": {"mode": "explicit"}}


@pytest.mark.parametrize(
    ("endpoint", "changes", "cached"),
    [
        ("anthropic", {"system": LONG}, False),
        ("anthropic", {"system": [_MARK]}, True),
        ("bedrock", {"system.0.text": LONG}, False),
        ("bedrock", {"system.0.text": LONG, "system.1": {"cachePoint": {"type": "default"}}}, True),
        ("openrouter", {"messages.0.content": LONG}, False),
        ("openrouter", {"messages.0.content": [_MARK]}, True),
        ("openai", {"instructions": LONG}, False),
        ("openai", {"instructions": LONG, "model": "gpt-6-luna"}, True),
        ("openai", {"input.0.content": LONG, "prompt_cache_options.mode": "explicit"}, False),
        ("openai", {"input.0.content": [_BREAKPOINT], "prompt_cache_options.mode": "explicit"}, True),
        ("gemini", {"systemInstruction.parts.0.text": LONG}, True),
        ("deepseek", {"messages.0.content": LONG}, True),
    ],
)
async def test_a_repeated_prompt_is_read_from_the_cache_only_where_it_would_be(
    endpoint, changes, cached, send
):
    read = r'"(cached_tokens|cache_read_input_tokens|cacheReadInputTokens|cachedContentTokenCount)":[1-9]'
    async with serving(endpoint) as server:
        answers = [await send(server, endpoint, changes) for _ in range(2)]
    assert [bool(re.search(read, answer.text)) for answer in answers] == [False, cached]
    assert len(server.asked) == 2


@pytest.mark.parametrize("endpoint", [endpoint for endpoint in ENDPOINTS if endpoint in PROVIDERS])
async def test_each_failure_spoils_one_request(endpoint, send):
    ending = rb"finishReason|blockReason|response\.incomplete|message_stop|messageStop|\[DONE\]|done_reason"
    async with serving(endpoint) as server:
        for kind in server.failures:
            server.fail(kind)
            answer = await send(server, endpoint, stream=True)
            assert answer.is_error == (kind in server.errors), kind
            assert b"You " not in answer.content or answer.is_error, kind
            if kind in ("mid_stream", "cut"):
                assert PARTIAL.split()[-1].encode() in answer.content
                assert not re.search(ending, answer.content)
            elif answer.is_success:
                assert re.search(ending, answer.content), kind
        assert "You said" in (await send(server, endpoint)).text


async def test_a_server_can_be_down_hide_its_models_or_give_a_scripted_response(send, http):
    async with provider_server("openai") as server:
        server.answers(Response(status_code=418))
        assert (await send(server, "openai")).status_code == 418
        server.lists_models = False
        listing = await http.get(
            f"{server.url}/v1/models", headers={"authorization": f"Bearer {server.api_key}"}
        )
        server.down = True
        assert (listing.status_code, (await send(server, "openai")).status_code) == (403, 503)
    assert server.requests == [("POST", "/v1/responses"), ("GET", "/v1/models"), ("POST", "/v1/responses")]


@pytest.mark.parametrize(
    ("model", "opening"), [("thinks-in-tags", "<think>\n"), ("thinks-to-closing-tag", "")]
)
async def test_a_server_without_a_reasoning_parser_leaves_thoughts_in_the_content(model, opening, send):
    async with provider_server("template") as server:
        server.answers("No.")
        answer = await send(server, "template", {"model": model})
    assert answer.json()["choices"][0]["message"]["content"] == f"{opening}{REASONING}\n</think>\n\nNo."
