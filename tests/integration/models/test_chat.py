import asyncio
import json
import socket
from contextlib import aclosing, asynccontextmanager

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.core.model_messages import (
    Call,
    Function,
    ModelMessage,
    Prompt,
    ResultMessage,
    Usage,
    UserMessage,
)
from playcall.models.attempt import Timeouts
from playcall.models.choice import choose_model, open_model
from playcall.models.protocol import (
    BadCredentials,
    Blocked,
    ModelError,
    ModelUnavailable,
    NotFound,
    PromptTooLong,
)
from playcall.models.providers.chat import ChatModel
from tests.integration.models.wire import DROP, HANG, Reply, event, json_reply, serving

KEY = "sk-very-secret"
HELLO = Prompt(system="Be kind.", messages=(UserMessage(text="Hi"),))
DONE = b"data: [DONE]\n\n"


def delta(finish=None, **fields):
    return event({"choices": [{"delta": fields, "finish_reason": finish}]})


def fragment(arguments, name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def refusal(status, message, headers=None, **fields):
    return json_reply({"error": {"message": message, **fields}}, status, headers)


OK = Reply([delta(content="Done."), delta("stop"), DONE])


@asynccontextmanager
async def scripted(*replies, model="gpt-4-test", timeouts=None):
    script = iter(replies)
    async with serving(lambda request: next(script)) as wire:
        adapter = ChatModel(model, base_url=wire.url, key=KEY)
        adapter.timeouts = timeouts or adapter.timeouts
        async with aclosing(adapter):
            yield adapter, wire


async def ask(*pieces, timeouts=None):
    async with scripted(Reply(list(pieces)), timeouts=timeouts) as (model, _):
        return await model.complete(HELLO, len)


async def test_the_request_holds_the_whole_prompt():
    calls = (Call(id="a", name="f", arguments={"n": 1}), Call(id="b", name="f.g", arguments="{oops"))
    prompt = Prompt(
        system="Be kind.",
        functions=(Function(name="f", description="Does.", parameters={"type": "object"}),),
        messages=(
            UserMessage(text="Hi"),
            ModelMessage(calls=calls),
            ResultMessage(call_id="a", name="f", output='plain "text"'),
            ResultMessage(call_id="b", name="f.g", output={"é": None}),
        ),
        temperature=0,
        max_output_tokens=50,
    )
    async with serving(lambda request: OK) as wire:
        environ = {"OPENAI_BASE_URL": f" {wire.url}/v1/?v=2\n"}
        async with aclosing(await open_model(choose_model("openai:llama3:8b", environ), environ)) as model:
            await model.complete(prompt, len)
    (request,) = [each for each in wire.requests if each.method == "POST"]
    body = request.json
    assert request.path == "/v1/chat/completions?v=2"
    assert "authorization" not in request.headers
    assert (body["model"], body["temperature"], body["max_tokens"]) == ("llama3:8b", 0, 50)
    assert body["tools"][0]["function"] == {
        "name": "f",
        "description": "Does.",
        "parameters": {"type": "object", "properties": {}},
    }
    assert [(m["role"], m["content"]) for m in body["messages"]] == [
        ("system", "Be kind."),
        ("user", "Hi"),
        ("assistant", None),
        ("tool", 'plain "text"'),
        ("tool", '{"é":null}'),
    ]
    sent = [json.loads(call["function"]["arguments"]) for call in body["messages"][2]["tool_calls"]]
    assert sent == [{"n": 1}, {"invalid_json": "{oops"}]
    assert body["messages"][2]["tool_calls"][1]["function"]["name"] == "f_g"


async def test_a_password_in_the_base_url_is_sent_but_not_logged(caplog):
    caplog.set_level("INFO", "httpx")
    async with serving(lambda request: OK) as wire:
        url = wire.url.replace("//", "//me:hunter2@")
        async with aclosing(ChatModel("m", base_url=url)) as model:
            await model.complete(HELLO, len)
    assert wire.requests[0].headers["authorization"] == "Basic bWU6aHVudGVyMg=="
    assert "chat/completions" in caplog.text and "hunter2" not in caplog.text


async def test_text_streams_with_usage_over_one_connection():
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    pieces = [delta(reasoning_content="Hm"), delta(content="A"), delta("length", content="B")]
    heard = []
    async with scripted(Reply([*pieces, event({"choices": [], "usage": usage}), DONE]), OK) as (model, wire):
        first, second = await model.complete(HELLO, heard.append), await model.complete(HELLO, len)
    assert heard == ["A", "B"]
    assert (first.message.text, first.truncated, first.usage) == (
        "AB",
        True,
        Usage(input=9, output=2, cached=4),
    )
    assert second.usage.input > 0 and second.usage.output > 0 and not second.truncated
    assert wire.connections == 1
    assert wire.requests[0].headers["authorization"] == f"Bearer {KEY}"


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.text(st.sampled_from('aé😀\u2028\x85\n"'), min_size=1), st.integers(1, 40), st.booleans())
async def test_where_the_bytes_are_cut_makes_no_difference(text, size, crlf):
    stream = b": ping\n\n" + delta(content=text) + fragment(json.dumps({"t": text}), "f", id="a") + DONE
    stream = stream.replace(b"\n", b"\r\n") if crlf else stream
    answer = await ask(*(stream[i : i + size] for i in range(0, len(stream), size)))
    assert answer.message == ModelMessage(
        text=text.lstrip(), calls=(Call(id="a", name="f", arguments={"t": text}),)
    )


@pytest.mark.parametrize(
    "pieces",
    [
        [
            fragment("", "f", index=0, id="a"),
            fragment('{"n"', "f", index=1, id="b"),
            fragment('{"n":1}', index=0),
            fragment(":2}", index=1),
        ],
        [fragment('{"n":1}', "f"), fragment('{"n":', "f"), fragment("2}")],
        [fragment('{"n":1}', "f", index=0, id="a"), fragment('{"n":2}', "f", index=0, id="b")],
        [fragment('{"n":1}', "f", index=0, id="a"), fragment('{"n":2}', "f", index=1, id="a")],
        [
            fragment('{"n":', "f", index=0, id="a"),
            fragment("1}", "f", index=0, id="a"),
            fragment({"n": 2}, "f", index=1),
        ],
    ],
    ids=["interleaved", "no index or id", "one index", "one id", "repeated name and an object"],
)
async def test_parallel_calls_are_told_apart(pieces):
    calls = (await ask(*pieces, delta("tool_calls"))).message.calls
    assert [(call.name, call.arguments) for call in calls] == [("f", {"n": 1}), ("f", {"n": 2})]
    assert len({call.id for call in calls} - {""}) == 2


@pytest.mark.parametrize(("written", "read"), [("", {}), ('{"n":', '{"n":'), ("[1]", "[1]")])
async def test_arguments_that_are_no_object_stay_text(written, read):
    assert (await ask(fragment(written, "f"), DONE)).message.calls[0].arguments == read


async def test_a_server_may_ignore_stream():
    call = {"id": "a", "function": {"name": "f", "arguments": "{}"}}
    body = json.dumps({"choices": [{"message": {"content": "Hi", "tool_calls": [call, call]}}]}, indent=1)
    answer = await ask(b"\n", body[:9].encode(), body[9:].encode())
    assert (answer.message.text, len(answer.message.calls)) == ("Hi", 2)


async def test_a_finished_stream_need_not_be_closed():
    assert (await ask(*OK.pieces, HANG)).message.text == "Done."


@pytest.mark.parametrize(
    ("reply", "kind", "words", "wait"),
    [
        (refusal(429, "Slow down", {"Retry-After": "7"}), ModelUnavailable, "Slow down", 7),
        (refusal(429, "Pay up", code="insufficient_quota"), ModelError, "Pay up", None),
        (Reply([b"<html>Bad gateway"], 502), ModelUnavailable, "502", None),
        (refusal(401, f"Wrong key {KEY}"), BadCredentials, r"Wrong key \[key\]", None),
        (Reply([], 307, {"location": "/elsewhere"}), NotFound, "base URL", None),
        (refusal(400, "Too much", code="context_length_exceeded"), PromptTooLong, "Too much", None),
        (
            Reply([event({"error": {"code": 400, "message": "exceeds the context size"}})]),
            PromptTooLong,
            "size",
            None,
        ),
        (
            Reply([delta(content="A"), event({"error": {"message": "Broke"}})]),
            ModelUnavailable,
            "Broke",
            None,
        ),
        (
            Reply([fragment('{"amount":1', "refund")]),
            ModelUnavailable,
            "before its answer was complete",
            None,
        ),
        (Reply([]), ModelUnavailable, "before its answer was complete", None),
        (Reply([DONE]), ModelUnavailable, "before its answer was complete", None),
        (Reply([delta(content="A"), DROP]), ModelUnavailable, "dropped", None),
        (Reply([b"data: {nope\n\n"]), ModelUnavailable, "cannot be read", None),
        (Reply([b"<!doctype html>"]), ModelError, "web page", None),
        (Reply([delta("content_filter"), DONE]), Blocked, "content filter", None),
        (Reply([delta(content="x" * 100_000)] * 3), ModelError, "characters", None),
        (Reply([b"data: " + b"x" * 5_000_000, HANG]), ModelError, "bytes", None),
    ],
)
async def test_a_failure_is_named_after_one_request(reply, kind, words, wait):
    async with scripted(reply) as (model, wire):
        with pytest.raises(ModelError, match=words) as caught:
            await model.complete(HELLO, len)
    assert type(caught.value) is kind
    assert getattr(caught.value, "retry_after", None) == wait
    assert len(wire.requests) == 1


async def test_a_refused_connection_is_worth_another_try():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        async with aclosing(ChatModel("m", base_url=url)) as model:
            with pytest.raises(ModelUnavailable, match="could not be reached"):
                await model.complete(HELLO, len)


@pytest.mark.parametrize(
    ("piece", "timeouts", "words"),
    [
        (b": ping\n\n" + delta(role="assistant"), Timeouts(first_token=0.05), "did not answer"),
        (delta(content="A"), Timeouts(idle=0.05), "did not finish"),
        (delta(content="A"), Timeouts(total=0.05), "did not"),
    ],
)
async def test_silence_times_out(piece, timeouts, words):
    with pytest.raises(ModelUnavailable, match=words):
        await ask(piece, HANG, timeouts=timeouts)


async def test_cancelling_closes_the_connection():
    heard = asyncio.Event()
    async with scripted(Reply([delta(content="A"), HANG]), OK) as (model, wire):
        task = asyncio.create_task(model.complete(HELLO, lambda text: heard.set()))
        await heard.wait()
        task.cancel()
        await wire.hung_up.wait()
        assert (await model.complete(HELLO, len)).message.text == "Done."
    assert task.cancelled()


async def test_fields_that_a_model_refuses_are_left_out_from_then_on():
    limit = refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    warmth = refusal(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    prompt = msgspec.structs.replace(HELLO, temperature=0)
    async with scripted(limit, warmth, OK, OK) as (model, wire):
        await model.complete(prompt, len)
        await model.complete(prompt, len)
    last = wire.requests[3].json
    assert last["max_completion_tokens"] == 2048
    assert not {"max_tokens", "temperature"} & last.keys()


async def test_gemini_gets_its_thought_signatures_back():
    signed = {"google": {"thought_signature": "//4A"}}
    reply = Reply([fragment("{}", "f", id="a", extra_content=signed), DONE])
    async with scripted(reply, OK, model="gemini-test") as (model, wire):
        said = (await model.complete(HELLO, len)).message
        example = ModelMessage(calls=(Call(id="e", name="f"),))
        results = [ResultMessage(call_id=id, name="f") for id in "ea"]
        await model.complete(Prompt(system="", messages=(example, results[0], said, results[1])), len)
    assert [m["tool_calls"][0]["extra_content"] for m in wire.requests[1].json["messages"][1::2]] == [
        {"google": {"thought_signature": "skip_thought_signature_validator"}},
        signed,
    ]


async def test_reasoning_that_is_counted_only_in_the_total_is_output_too():
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 2110}
    assert (await ask(delta("stop", content="A"), event({"usage": usage}), DONE)).usage.output == 2010
