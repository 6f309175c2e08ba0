"""Every provider's adapter, against a server that refuses what the real one does."""

import asyncio
import base64
import random

import pytest

from playcall.core.model_messages import Call, ModelMessage, ResultMessage, UserMessage
from playcall.models.protocol import Blocked, ModelError, ModelUnavailable, PromptTooLong
from tests.integration.providers.prompts import HELLO, ORDER, answered, changed, every_provider, look_up
from tests.support.model import call
from tests.support.providers import PROVIDERS, REASONING

# A Chat Completions server says nothing about itself, so its first refusals are how its rules become known.
LEARNED = {"deepseek", "mistral", "template"}


def chat_models():
    for name, server in PROVIDERS.items():
        for model, traits in server.catalog.items():
            needs_profile = name == "bedrock" and not model.startswith(("us.", "global."))
            if (
                traits.kind == "chat"
                and getattr(traits, "tools", True)
                and not (traits.retired or needs_profile)
            ):
                yield name, model


@pytest.mark.parametrize(("name", "model"), list(chat_models()))
async def test_each_model_calls_a_function_and_keeps_its_reasoning_to_itself(providers, name, model):
    server, model = await providers.start(name, model)
    for level in ("none", "high"):
        heard = await look_up(server, model, changed(ORDER, thinking=level))
        assert heard.replace(" ", "") == "Onemoment.Ithasshipped.Bye."
    server.refused.clear()
    await look_up(server, model, ORDER)
    assert not server.refused, "what was refused once is not sent again"


@every_provider
@pytest.mark.parametrize("level", ["none", "low", "high"])
async def test_a_current_model_refuses_nothing(providers, name, level):
    server, model = await providers.start(name)
    await look_up(server, model, changed(ORDER, thinking=level))
    assert name in LEARNED or not server.refused
    if level in server.traits(server.model).levels:
        assert bool(server.asked[-1].thinking) == (level != "none")


@every_provider
async def test_reasoning_survives_a_change_of_examples(providers, name):
    server, model = await providers.start(name)
    server.answers(call("get_order", id="A-1"), "It has shipped.")
    prompt = changed(ORDER, thinking="low")
    prompt = answered(prompt, (await model.complete(prompt, len)).message)
    without_examples = changed(
        prompt, messages=prompt.messages[prompt.shared :], shared=0, system="Other words."
    )
    assert (await model.complete(without_examples, len)).message.text == "It has shipped."
    assert name in LEARNED or not server.refused


@every_provider
async def test_and_a_summary_of_the_messages_before_it(providers, name):
    server, model = await providers.start(name)
    server.answers(call("get_order", id="A-1"), "It has shipped.")
    prompt = changed(ORDER, thinking="low")
    message = (await model.complete(prompt, len)).message
    summarised = changed(prompt, messages=(*prompt.messages[:-1], UserMessage(text="Earlier: they asked.")))
    assert (await model.complete(answered(summarised, message), len)).message.text == "It has shipped."


async def test_a_conversation_can_move_from_any_provider_to_any_other(providers):
    started = [await providers.start(name) for name in PROVIDERS]
    prompt = changed(ORDER, thinking="low")
    for server, model in started * 2:
        server.answers(call("get_order", id="A-1"))
        prompt = answered(prompt, (await model.complete(prompt, len)).message)
        assert not any(REASONING in message["text"] for message in server.asked[-1].messages)
    assert sum(len(message["calls"]) for message in server.asked[-1].messages) == 2 * len(PROVIDERS)


@pytest.mark.parametrize("name", ["gemini", "vertex"])
async def test_a_signature_that_the_first_release_stored_goes_back(providers, name):
    server, model = await providers.start(name)
    signature = base64.b64decode(server.sign())
    stored = ModelMessage(
        calls=(Call(id="pc0a1b2c3", name="get_order", arguments={"id": "A-1"}, signature=signature),)
    )
    await model.complete(answered(ORDER, stored), len)
    sent = server.asked[-1].body["contents"][-2]["parts"][0]["thoughtSignature"]
    assert (base64.urlsafe_b64decode(sent), server.refused) == (signature, [])


@every_provider
async def test_any_order_of_messages_is_accepted(providers, name):
    server, model = await providers.start(name)
    server.script = lambda asked: "Done."
    dice, ids = random.Random(name), (f"c{number:08}" for number in range(1000))

    def step():
        text = dice.choice(["", " ", "words"])
        if dice.random() < 0.4:
            return [UserMessage(text=text)]
        names = dice.choices(["get_order", "no such.function"], k=dice.randrange(3))
        calls = [Call(id=next(ids), name=each, arguments=dice.choice([{}, "{oops"])) for each in names]
        outputs = dice.choices([None, "", [], {}, 0, "text"], k=len(calls))
        results = [
            ResultMessage(call_id=each.id, name=each.name, output=output, error=dice.random() < 0.3)
            for each, output in zip(calls, outputs, strict=True)
        ]
        return [ModelMessage(text=text, calls=tuple(calls)), *results]

    for _ in range(25):
        before, after = ([message for _ in range(dice.randrange(4)) for message in step()] for _ in "ab")
        functions = dice.choice([(), ORDER.functions])
        prompt = changed(ORDER, messages=(*before, *after), shared=len(before), functions=functions)
        assert (await model.complete(prompt, len)).message.text == "Done."


KINDS = {
    "rate_limit": ModelUnavailable,
    "overloaded": ModelUnavailable,
    "mid_stream": ModelUnavailable,
    "cut": ModelUnavailable,
    "no_credit": ModelError,
    "blocked_prompt": Blocked,
    "blocked_answer": Blocked,
    "too_long": PromptTooLong,
}


@every_provider
async def test_a_failure_is_named_after_one_request(providers, name):
    server, model = await providers.start(name)
    for failure in server.failures:
        server.asked.clear()
        server.fail(failure)
        with pytest.raises(ModelError) as caught:
            await model.complete(HELLO, len)
        # Gemini's quota is for a day, so it does come back.
        kind = ModelUnavailable if (name, failure) == ("gemini", "no_credit") else KINDS[failure]
        assert (failure, type(caught.value), len(server.asked)) == (failure, kind, 1), caught.value
        if failure == "rate_limit" and name in ("gemini", "openai", "azure", "anthropic", "openrouter"):
            assert caught.value.retry_after == 7


@every_provider
async def test_cancelling_ends_the_call_at_once(providers, name):
    server, model = await providers.start(name)
    asked = asyncio.Event()

    async def never(_):
        asked.set()
        await asyncio.Event().wait()

    server.script = never
    task = asyncio.create_task(model.complete(HELLO, len))
    await asked.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    server.answers("Done.")
    assert (await model.complete(HELLO, len)).message.text == "Done."


@pytest.mark.parametrize("name", ["openai", "azure", "anthropic", "bedrock", "openrouter"])
async def test_the_next_conversation_reads_the_examples_from_the_cache(providers, name):
    _, model = await providers.start(name)
    example = (
        UserMessage(text="An example. " * 3000),
        ModelMessage(text="Yes."),
        UserMessage(text="Bye"),
        ModelMessage(text="Bye."),
    )
    usages = []
    for text in ("One customer", "Another"):
        prompt = changed(ORDER, messages=(*example, UserMessage(text=text)), shared=len(example))
        usages.append((await model.complete(prompt, len)).usage)
    first, second = usages
    assert first.cached == 0 and second.cached > 0.9 * second.input > 8000
    assert second.cost < first.cost / 3


@pytest.mark.parametrize("name", ["openai", "azure"])
async def test_openai_is_asked_not_to_store_the_conversation(providers, name):
    server, model = await providers.start(name)
    await model.complete(HELLO, len)
    assert server.asked[0].path.endswith("/responses") and server.asked[0].body["store"] is False


@pytest.mark.parametrize("name", ["anthropic", "bedrock", "openrouter", "mistral", "openai"])
@pytest.mark.parametrize("id", ["functions.get_order:0", "call_0"])
async def test_another_models_odd_or_repeated_call_ids_are_no_obstacle(providers, name, id):
    _, model = await providers.start(name)
    message = ModelMessage(calls=(Call(id=id, name="get_order", arguments={"id": "A-1"}),))
    assert (await model.complete(answered(answered(ORDER, message), message), len)).message.text


async def test_one_playbooks_settings_do_not_change_anothers(providers):
    server, model = await providers.start("bedrock", "us.amazon.nova-2-lite-v1:0")
    for temperature in (1.2, 0):
        await model.complete(changed(HELLO, temperature=temperature), len)
    assert server.asked[1].body["inferenceConfig"]["temperature"] == 0


async def test_a_deployment_has_the_price_of_its_model(providers):
    _, model = await providers.start("azure", "support-bot")
    assert (await model.complete(HELLO, len)).usage.cost > 0


async def test_ollamas_models_think_as_little_as_they_can(providers):
    server, model = await providers.start("ollama", "gpt-oss:20b")
    await model.complete(HELLO, len)
    assert server.asked[0].thinking == "low"
    _, model = await providers.start("ollama", "llama3.2")
    assert (await model.complete(changed(HELLO, thinking="minimal"), len)).message.text
