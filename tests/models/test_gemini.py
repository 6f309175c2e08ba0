import asyncio
import base64
from contextlib import aclosing

import msgspec
import pytest
from google.oauth2.credentials import Credentials
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.activities.models.attempt import Timeouts
from playcall.activities.models.choice import choose_model, open_model
from playcall.activities.models.gemini import GeminiModel
from playcall.activities.models.seam import Blocked, ModelError, ModelUnavailable, PromptTooLong
from playcall.playbooks.messages import (
    Call,
    Function,
    ModelMessage,
    Prompt,
    ResultMessage,
    Usage,
    UserMessage,
)
from tests.models.wire import DROP, HANG, Reply
from tests.support.gemini import KEY, TOKEN, chunk, failure, gemini_server

HELLO = Prompt(system="Be kind.", messages=(UserMessage(text="Hi"),))
OK = [chunk({"text": "Done."}, finish="STOP")]
SIGNATURE = b"\xff\xfe\x00\xfb\xef not UTF-8"
both_services = pytest.mark.parametrize("vertex", [False, True], ids=["key", "vertex"])


async def ask(server, prompt=HELLO, *, vertex=False, on_text=lambda text: None, timeouts=None):
    credentials = Credentials(TOKEN) if vertex else None
    model = GeminiModel(
        "gemini-test", server.environ(vertex=vertex), credentials=credentials, timeouts=timeouts
    )
    async with aclosing(model):
        return await model.complete(prompt, on_text)


@both_services
async def test_text_streams_without_thoughts(vertex):
    usage = {
        "promptTokenCount": 9,
        "candidatesTokenCount": 2,
        "thoughtsTokenCount": 5,
        "cachedContentTokenCount": 4,
    }
    script = [
        chunk({"text": "Let me think", "thought": True}, {"text": "Caf"}),
        chunk({"text": "é\u2028😀"}),
        chunk({"text": "", "thoughtSignature": SIGNATURE}, finish="STOP", usage=usage),
    ]
    heard = []
    async with gemini_server(script) as server:
        answer = await ask(server, vertex=vertex, on_text=heard.append)
    assert heard == ["Caf", "é\u2028😀"]
    assert answer.message == ModelMessage(text="Café\u2028😀", signature=SIGNATURE)
    assert answer.usage == Usage(input=9, output=7, cached=4)
    assert server.wire.requests[0].json["systemInstruction"]["parts"] == [{"text": "Be kind."}]


@both_services
@pytest.mark.parametrize("ids", [({}, {}), ({"id": "g1"}, {"id": "g2"})], ids=["no ids", "ids"])
async def test_parallel_calls_go_back_as_they_came_after_being_stored(vertex, ids):
    first = {"name": "get_order", "args": {"order_id": "A", "gift_note": None}, **ids[0]}
    second = {"name": "get_order", "args": {"order_id": "B"}, **ids[1]}
    script = [
        chunk({"functionCall": first, "thoughtSignature": SIGNATURE}),
        chunk({"functionCall": second}, finish="STOP"),
    ]
    async with gemini_server(script, OK) as server:
        said = (await ask(server, vertex=vertex)).message
        one, two = said.calls
        results = (
            ResultMessage(call_id=one.id, name=one.name, output={"total_due": 3}),
            ResultMessage(call_id=two.id, name=two.name, output="No such order", error=True),
        )
        stored = msgspec.json.encode(Prompt(system="", messages=(*HELLO.messages, said, *results)))
        await ask(server, msgspec.json.decode(stored, type=Prompt), vertex=vertex)
    _, calls, answers = server.wire.requests[1].json["contents"]
    assert one.id != two.id
    assert calls["parts"] == [
        {"functionCall": first, "thoughtSignature": base64.urlsafe_b64encode(SIGNATURE).decode()},
        {"functionCall": second},
    ]
    assert [part["functionResponse"]["response"] for part in answers["parts"]] == [
        {"output": {"total_due": 3}},
        {"error": "No such order"},
    ]


@both_services
async def test_a_schema_is_sent_whole(vertex):
    schema = {
        "type": "object",
        "additionalProperties": False,
        "properties": {"pack_size": {"enum": [1, 6]}, "ship_to": {"$ref": "#/$defs/home_address"}},
        "$defs": {"home_address": {"type": ["string", "null"], "default": None}},
    }
    functions = (Function(name="order", description="Order.", parameters=schema),)
    async with gemini_server(OK) as server:
        await ask(server, msgspec.structs.replace(HELLO, functions=functions), vertex=vertex)
    (sent,) = server.wire.requests[0].json["tools"][0]["functionDeclarations"]
    assert sent.get("parametersJsonSchema", sent.get("parameters_json_schema")) == schema


def step(text, count):
    calls = [Call(id=f"c{i}", name=f"f{i}", arguments="{oops" if i == 2 else {}) for i in range(count)]
    return [
        ModelMessage(text=text, calls=tuple(calls)),
        *(ResultMessage(call_id=c.id, name=c.name) for c in calls),
    ]


texts = st.sampled_from(["", "words"])
steps = st.builds(step, texts, st.integers(0, 3)) | texts.map(lambda text: [UserMessage(text=text)])


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(steps, max_size=6))
async def test_any_order_of_messages_from_examples_is_accepted(history):
    prompt = Prompt(system="", messages=tuple(message for messages in history for message in messages))
    async with gemini_server(OK) as server:
        assert (await ask(server, prompt)).message.text == "Done."


async def test_the_server_refuses_a_signature_that_it_did_not_issue():
    call = Call(id="a", name="f", signature=b"altered")
    messages = (*HELLO.messages, ModelMessage(calls=(call,)), ResultMessage(call_id="a", name="f"))
    async with gemini_server(OK) as server:
        with pytest.raises(ModelError, match="Corrupted thought signature"):
            await ask(server, Prompt(system="", messages=messages))


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "17.5s"}


@pytest.mark.parametrize(
    ("answer", "kind", "words", "wait"),
    [
        (failure(429, "Quota exceeded", [RETRY_INFO]), ModelUnavailable, "Quota", 17.5),
        (failure(503, "Overloaded", headers={"Retry-After": "3"}), ModelUnavailable, "Overloaded", 3),
        (Reply([b"<html>Bad gateway"], 502), ModelUnavailable, "502", None),
        (failure(400, "The input token count (9) exceeds the maximum"), PromptTooLong, "input token", None),
        (failure(403, f"Key {KEY} is suspended"), ModelError, r"Key \[key\] is", None),
        ([{"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}], Blocked, "blocked the prompt", None),
        ([chunk(finish="SAFETY")], Blocked, "SAFETY", None),
        ([chunk(finish="MALFORMED_FUNCTION_CALL")], ModelUnavailable, "MALFORMED", None),
        ([chunk({"text": "Your ref"})], ModelUnavailable, "before its answer was complete", None),
        ([chunk({"text": "Your ref"}), DROP], ModelUnavailable, "dropped", None),
        ([{"error": {"code": 500, "message": "Internal"}}], ModelUnavailable, "Internal", None),
        (Reply([b"data: {nope\n\n"]), ModelUnavailable, "cannot be read", None),
    ],
)
async def test_a_failure_is_named_after_one_request(answer, kind, words, wait):
    async with gemini_server(answer) as server:
        with pytest.raises(ModelError, match=words) as caught:
            await ask(server)
    assert type(caught.value) is kind
    assert getattr(caught.value, "retry_after", None) == wait
    assert len(server.wire.requests) == 1


async def test_a_cut_answer_is_marked():
    async with gemini_server([chunk({"text": "Your"}, finish="MAX_TOKENS")]) as server:
        environ = server.environ()
        async with aclosing(await open_model(choose_model(None, environ), environ)) as model:
            assert (await model.complete(HELLO, len)).truncated


async def test_a_stalled_stream_times_out():
    async with gemini_server([chunk({"text": "Your"}), HANG]) as server:
        with pytest.raises(ModelUnavailable, match="did not finish"):
            await ask(server, timeouts=Timeouts(idle=0.05))


async def test_cancelling_closes_the_connection():
    heard = asyncio.Event()
    async with (
        gemini_server([chunk({"text": "Your"}), HANG]) as server,
        aclosing(GeminiModel("gemini-test", server.environ())) as model,
    ):
        task = asyncio.create_task(model.complete(HELLO, lambda text: heard.set()))
        await heard.wait()
        task.cancel()
        await server.wire.hung_up.wait()
        with pytest.raises(asyncio.CancelledError):
            await task
