"""Thinking does not use up the answer, and no part of a prompt is dropped unnoticed."""

import pytest

from playcall.core.model_messages import ModelMessage, UserMessage
from playcall.models.attempt import SELF_HOSTED
from playcall.models.protocol import PromptTooLong, Rejected
from tests.integration.providers.prompts import HELLO, ORDER, changed, look_up
from tests.support.providers import PROVIDERS

LONG = changed(
    HELLO,
    messages=(
        UserMessage(text="The start."),
        *(ModelMessage(text="words " * 200), UserMessage(text="More")) * 30,
    ),
)


async def through_chat_completions(providers, name, model=None):
    server = await providers.server(name)
    base = f"{server.url}/api/v1" if name == "openrouter" else f"{server.url}/v1"
    variables = {"OPENAI_BASE_URL": base, "OPENAI_API_KEY": server.api_key, "OPENAI_RESPONSES_BASE_URL": ""}
    return server, await providers.open(server, f"openai:{model or server.model}", **variables)


async def test_a_model_that_nobody_knew_to_think_answers_and_is_then_told_not_to(providers):
    server, model = await providers.start("deepseek")
    answer = await model.complete(changed(HELLO, max_output_tokens=100), len)
    assert (answer.message.text, answer.truncated) == ("You said: Hi", False)
    assert answer.usage.output > 100, "the wasted attempt is paid for too"
    await model.complete(HELLO, len)
    assert [bool(asked.thinking) for asked in server.asked] == [True, False, False]


async def test_ollama_reads_a_prompt_beyond_its_default_window(providers):
    server, model = await providers.start("ollama")
    await model.complete(LONG, len)
    assert "The start." in server.asked[0] and server.asked[0].tokens > 4096


async def test_ollama_refuses_a_prompt_beyond_the_window_that_its_user_sets(providers):
    server = await providers.server("ollama")
    model = await providers.open(server, server.spec, OLLAMA_CONTEXT_LENGTH="4096")
    with pytest.raises(PromptTooLong):
        await model.complete(LONG, len)
    assert (model.context_tokens, server.asked) == (4096, [])


async def test_an_answer_to_a_prompt_that_ollamas_other_api_cut_short_is_not_used(providers):
    server, model = await through_chat_completions(providers, "ollama")
    heard = []
    for _ in range(2):
        with pytest.raises(PromptTooLong, match=r"4,096 tokens.*--model ollama:"):
            await model.complete(LONG, heard.append)
    assert (model.context_tokens, model.timeouts, len(server.asked), heard) == (4096, SELF_HOSTED, 1, [])


async def test_openais_models_work_on_chat_completions_where_they_can(providers):
    server, model = await through_chat_completions(providers, "openai", "gpt-6.1-terra")
    assert (await model.complete(changed(ORDER, thinking="low"), len)).message.text
    assert server.asked[0].body["reasoning_effort"] == "none"


async def test_one_that_cannot_is_sent_to_the_responses_api(providers):
    _, model = await through_chat_completions(providers, "openai", "gpt-6.2-sol")
    with pytest.raises(Rejected, match="set OPENAI_RESPONSES_BASE_URL"):
        await model.complete(ORDER, len)


@pytest.mark.parametrize("upstream", ["anthropic/", "google/", "openai/"])
async def test_openrouter_gets_its_reasoning_back_on_chat_completions(providers, upstream):
    name = next(
        name
        for name, traits in PROVIDERS["openrouter"].catalog.items()
        if name.startswith(upstream) and traits.levels
    )
    server, model = await through_chat_completions(providers, "openrouter", name)
    await look_up(server, model, changed(ORDER, thinking="low"))
    assert any(message.get("reasoning_details") for message in server.asked[-1].body["messages"])
