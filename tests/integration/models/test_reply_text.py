"""Neither reasoning nor a call that is written as text reaches the customer."""

import asyncio
import random

import pytest

from playcall.core.model_messages import Function, Prompt, UserMessage
from playcall.models import reply_text
from tests.integration.models.test_chat import DONE, delta, fragment, scripted
from tests.integration.models.wire import HANG, Reply

SECRET = "my ceiling is 30 percent"
PROMPT = Prompt(
    system="",
    messages=(UserMessage(text="Hi"),),
    functions=(
        Function(name="get_order", description="", parameters={"properties": {"id": {}}}),
        Function(
            name="finish", description="", parameters={"properties": {"state": {}}, "required": ["state"]}
        ),
    ),
)
CALL = '{"name": "get_order", "arguments": {"id": "A-1"}}'


def cut(text, dice):
    """The text in pieces of any size, as a tokenizer might cut it."""
    while text:
        size = dice.choice([1, 1, 2, 3, 7, 40])
        yield text[:size]
        text = text[size:]


def reply(pieces, finish="stop"):
    return Reply([*(delta(content=piece) for piece in pieces), delta(finish), DONE])


async def in_any_pieces(text, model):
    """The message and the streamed text, for several ways of cutting the text."""
    dice = random.Random(text)
    for pieces in [[text], list(text), *(list(cut(text, dice)) for _ in range(4))]:
        async with scripted(reply(pieces), model=model) as (adapter, _):
            heard = []
            yield (await adapter.complete(PROMPT, heard.append)).message, "".join(heard)


@pytest.mark.parametrize(
    "text",
    [
        f"<think>{SECRET}</think>I can offer 10%.",
        f"\n<THINK>\n{SECRET} < 40 {CALL}\n</THINK>\n\nI can offer 10%.",
        f"<thinking>{SECRET}</thinking>I can <thinking>{SECRET}</thinking>offer 10%.",
        f"I can offer 10%.<think>{SECRET}",
        f"<think >{SECRET}</think ><answer>I can offer 10%.</answer>",
        f"<scratchpad>{SECRET}</scratchpad>I can offer 10%.",
        f"<unused94>thought {SECRET}<unused95>I can offer 10%.",
        f"<|START_THINKING|>{SECRET}<|END_THINKING|><|START_RESPONSE|>I can offer 10%.<|END_RESPONSE|>",
        f"[THINK]{SECRET}[/THINK]I can offer 10%.",
        f"<reasoning>{SECRET}</reasoning>I can offer 10%.",
        f"<|channel|>analysis<|message|>{SECRET}<|end|><|start|>assistant<|channel|>final<|message|>I can offer 10%.",
        f"<|channel>thought\n{SECRET}<channel|>I can offer 10%.",
    ],
)
@pytest.mark.parametrize("model", ["claude-test", "unknown"])
async def test_reasoning_in_tags_is_neither_said_nor_streamed(text, model):
    async for message, heard in in_any_pieces(text, model):
        assert (message.text, heard, message.calls) == ("I can offer 10%.", "I can offer 10%.", ())


@pytest.mark.parametrize(
    "text",
    [
        f"Well, {SECRET}.\n</think>\n\nI can offer 10%.",
        f"{SECRET} </think> I can offer 10%.",
        f"analysis{SECRET}assistantfinalI can offer 10%.",
        f"My steps: {SECRET}[BEGIN FINAL RESPONSE]I can offer 10%.[END FINAL RESPONSE]",
        f"<think>a <thinking>b</thinking> {SECRET}</think>I can offer 10%.",
    ],
)
async def test_nor_is_reasoning_that_only_a_closing_tag_gives_away(text):
    async for message, heard in in_any_pieces(text, "unknown"):
        assert message.text == heard == "I can offer 10%."


async def test_streaming_waits_for_an_answer_with_text_and_comes_back_after_clean_ones(monkeypatch):
    monkeypatch.setattr(reply_text, "CLEAN_ANSWERS", 2)
    only_a_call, leaks = Reply([fragment("{}", "get_order", id="a"), DONE]), reply([SECRET, "</think>", "Hi"])
    async with scripted(only_a_call, leaks, *[reply(["A ", "B"])] * 3, model="unknown") as (model, _):
        heard = []
        for _ in range(5):
            await model.complete(PROMPT, heard.append)
    assert heard == ["Hi", "A B", "A B", "A ", "B"]


async def test_one_answer_that_was_too_long_does_not_lift_the_limit_for_good():
    async with scripted(reply(["Long"], "length"), *[reply(["Short"])] * 2, model="unknown") as (model, wire):
        for _ in range(3):
            await model.complete(PROMPT, len)
    assert wire.requests[2].json == wire.requests[0].json


@pytest.mark.parametrize("start", ["[link](x) ", "<think>", "</think>[", "{"])
async def test_a_long_answer_is_read_a_bounded_number_of_times(monkeypatch, start):
    readings, read = [], reply_text.without_reasoning
    monkeypatch.setattr(reply_text, "without_reasoning", lambda raw: readings.append(1) or read(raw))
    text = reply_text.ReplyText(len, "")
    for _ in range(5000):
        text.feed(start)
    assert len(readings) <= 64


async def test_reasoning_that_runs_out_of_tokens_is_not_shown_and_gets_more():
    leaks = reply([SECRET, "</think>", "Hello"])
    async with scripted(reply([SECRET], "length"), leaks, reply([SECRET], "length"), model="unknown") as (
        model,
        wire,
    ):
        heard = []
        answers = [await model.complete(PROMPT, heard.append) for _ in range(3)]
    assert [answer.truncated for answer in answers] == [True, False, True]
    assert (heard, answers[2].message.text) == (["Hello"], "")
    assert wire.requests[1].json["max_tokens"] > wire.requests[0].json["max_tokens"]


async def test_a_model_streams_once_a_whole_answer_has_shown_that_it_is_safe():
    async with scripted(*[reply(["A ", "B"])] * 2, model="unknown") as (model, _):
        heard = []
        for _ in range(2):
            await model.complete(PROMPT, heard.append)
    assert heard == ["A B", "A ", "B"]


async def test_a_pause_releases_a_first_answer_but_never_one_of_a_model_known_to_reason_in_text(monkeypatch):
    monkeypatch.setattr(reply_text, "HOLD_SECONDS", 0.01)
    stalls = Reply([delta(content="Some words"), HANG])
    async with scripted(stalls, reply(["Hm</think>Hi"]), stalls, model="unknown") as (model, _):
        heard = asyncio.Queue()
        stalled = asyncio.create_task(model.complete(PROMPT, heard.put_nowait))
        assert await heard.get() == "Some words"
        stalled.cancel()
        await model.complete(PROMPT, len)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(model.complete(PROMPT, heard.put_nowait), 0.2)
    assert heard.empty()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (CALL, "get_order"),
        (f"```json\n{CALL}\n```", "get_order"),
        (f"<tool_call>\n{CALL}\n</tool_call>", "get_order"),
        (f"[TOOL_CALLS][{CALL}]", "get_order"),
        (f"[{CALL}, {CALL}]", "get_order"),
        (f"<|python_tag|>{CALL.replace('arguments', 'parameters')}", "get_order"),
        ('{"arguments": {"id": "A-1"}, "name": "get_order"}', "get_order"),
        (
            '{"tool_calls": [{"type": "function", "function": {"name": "get_order", "arguments": "{',
            "get_order",
        ),
        ("{'name': 'finish', 'arguments': {'state': 'ESCALATED'}}", "finish"),
        ('{"finish": {"state": "ESCALATED"}}', "finish"),
        ("<function=get_order>\n<parameter=id>A-1</parameter>\n</function>", "get_order"),
        ('<function_calls><invoke name="get_order"><parameter name="id">A-1</parameter>', "get_order"),
        ('<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>get_order<｜tool▁sep｜>{"id": "A-1"}', "get_order"),
        ('[get_order(id="A-1")]', "get_order"),
        ('```tool_code\nprint(default_api.get_order(id="A-1"))\n```', "get_order"),
        ("finish(ESCALATED)", "finish"),
        ("finish()", "finish"),
        ('get_order[ARGS]{"id": "A-1"}', "get_order"),
        ("<start_function_call>call:get_order{id:A-1}", "get_order"),
        ('{name: "get_order", arguments: {id: "A-1"}}', "get_order"),
        ('{"command": "finish", "args": {}}', "finish"),
        ('<get_order id="A-1"/>', "get_order"),
        ('<tool name="finish">', "finish"),
        ('{"name": "cancel_order", "arguments": {}}', "unknown"),
    ],
)
@pytest.mark.parametrize("before", ["", "Let me look.\n"])
async def test_a_written_call_is_marked_and_neither_said_nor_streamed(text, name, before):
    async for message, heard in in_any_pieces(before + text, "claude-test"):
        assert [(call.name, call.as_text) for call in message.calls] == [(name, True)]
        assert message.text == before and heard.removeprefix(before) in (
            name[:n] for n in range(len(name) + 1)
        )


@pytest.mark.parametrize(
    "text",
    [
        'Thought: I should look.\nAction: get_order\nAction Input: {"id": "A-1"}',
        "call:default_api:get_order{id:A-1}",
        'get_order\n```json\n{"id": "A-1"}\n```',
        'Calling get_order with {"id": "A-1"}',
        "name: finish\narguments:\n  state: OK",
    ],
)
async def test_so_is_one_that_begins_like_prose(text):
    async for message, heard in in_any_pieces(text, "claude-test"):
        assert [call.as_text for call in message.calls] == [True] and "{" not in heard


async def test_a_written_call_beside_another_real_one_spoils_the_answer():
    written = Reply([delta(content=f"Done. {CALL}"), fragment('{"state": "OK"}', "finish", id="a"), DONE])
    async with scripted(written) as (model, _):
        message = (await model.complete(PROMPT, len)).message
    assert [(call.name, call.as_text) for call in message.calls] == [("finish", False), ("get_order", True)]


async def test_so_is_an_answer_that_is_nothing_but_a_functions_arguments():
    async for message, heard in in_any_pieces('{"state": "ESCALATED"}', "claude-test"):
        assert ([call.name for call in message.calls], message.text, heard) == (["finish"], "", "")


async def test_a_written_call_that_repeats_a_real_one_is_dropped():
    async with scripted(
        Reply([delta(content=f"Looking. {CALL}"), fragment("{}", "get_order", id="a"), DONE])
    ) as (model, _):
        message = (await model.complete(PROMPT, len)).message
    assert (message.text, [call.as_text for call in message.calls]) == ("Looking. ", [False])


@pytest.mark.parametrize(
    "text",
    [
        "I think 3 < 5, and your item(s) ship today [1]. See [the policy](https://shop.example/p).",
        'Put `{"name": "Ada", "id": 7}` in the form, then finish (or not).',
        '```json\n{"webhook": "https://shop.example/hook"}\n```',
        "Our policy is at <https://shop.example/finish>. Use the finish() method of <function name>.",
        "See our [think](url) page. Each finish(es) differs.\nAction: finish the form.",
        "Your refund is done. You typed </think> there, and `<think>` too.",
        "We offer a matte finish: it costs {price}. <b>Thanks</b> <3",
    ],
)
async def test_ordinary_text_passes_whole(text):
    async for message, heard in in_any_pieces(text, "claude-test"):
        assert (message.text, heard, message.calls) == (text, text, ())
