"""Limits on callers' rates and on model calls, and the fallback model."""

import asyncio
from contextlib import AsyncExitStack, aclosing

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import Response

from playcall.api.app import create_app
from playcall.core.errors import Busy
from playcall.core.journal import EventKind
from playcall.core.model_messages import Prompt, UserMessage
from playcall.gateway.auth.authentication import Authenticator
from playcall.gateway.client import Playcall
from playcall.gateway.rate_limits import Rates, RequestMonitor, TokenBucket
from playcall.models.capped import ConcurrencyLimited
from playcall.models.choice import choose_model, open_model
from playcall.models.fallback import WithFallback
from playcall.models.protocol import ModelUnavailable
from playcall.worker.worker import running_worker
from tests.support.callers import holding
from tests.support.engine import eventually, said
from tests.support.model import Says, chunks

PROMPT = Prompt(system="s", messages=(UserMessage(text="hello"),))


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 20), st.lists(st.tuples(st.sampled_from("ab"), st.floats(0, 10)), max_size=80))
def test_an_allowance_admits_its_burst_then_its_rate_and_forgets_the_idle(rate, calls):
    allowance, now, admitted, asked = (
        TokenBucket("test", rate, "calls"),
        1000.0,
        {"a": 0, "b": 0},
        {"a": 0, "b": 0},
    )
    for key, gap in calls:
        now += gap
        asked[key] += 1
        try:
            allowance.take(key, now)
            admitted[key] += 1
        except Busy:
            pass
        assert min(asked[key], rate) <= admitted[key] <= rate + (now - 1000) * rate / 60 + 1e-3
    allowance.take("c", now + 61)
    assert list(allowance.full_at) == ["c"]


async def test_each_caller_has_its_own_limit_and_a_refused_turn_is_not_taken(engine):
    await engine.deploy()
    monitor = RequestMonitor(Rates(credential=3, conversation=2, customer=1))
    shop, other = [await engine.playcall.keys.create(name, roles=["client"]) for name in ("shop", "other")]
    customer = await engine.playcall.tokens.mint(f"{engine.id}-own")
    async with Playcall.over(engine.temporal, engine.store, engine.tuning, monitor) as playcall:
        url = await engine.serve(create_app(playcall, authenticate=Authenticator(engine.store)))
        async with httpx.AsyncClient(base_url=url, timeout=60, trust_env=False) as http:

            async def burst(credential, count, conversation=None):
                def request():
                    if conversation is None:
                        return http.get("/v1/me", headers=holding(credential))
                    path = f"/v1/conversations/{conversation}/turns"
                    return http.post(path, json={"text": "hi"}, headers=holding(credential))

                answers = await asyncio.gather(*(request() for _ in range(count)))
                (refused,) = [answer for answer in answers if answer.status_code != 200]
                assert refused.status_code == 429 and "Retry-After" in refused.headers
                return refused.json()["error"]["message"]

            assert "3 requests with one credential a minute" in await burst(shop.secret, 4)
            assert "2 turns in one conversation" in await burst(other.secret, 3, engine.id)
            assert "1 messages a minute" in await burst(customer.token, 2, f"{engine.id}-own")
    assert len(engine.model.asked) == 3


async def model_named(engine, name):
    return await open_model(choose_model(f"openai:{name}", engine.environ), engine.environ)


async def test_calls_over_the_cap_wait_and_then_give_up(engine):
    release = asyncio.Event()

    async def slow(asked):
        await release.wait()
        return "Done."

    engine.model.script = slow
    async with aclosing(ConcurrencyLimited(await model_named(engine, "m"), 2, patience=0.05)) as model:
        first = [asyncio.create_task(model.complete(PROMPT, len)) for _ in range(2)]
        await eventually(lambda: len(engine.model.asked) == 2)
        with pytest.raises(ModelUnavailable, match="--max-model-calls"):
            await model.complete(PROMPT, len)
        assert len(engine.model.asked) == 2
        first[0].cancel()
        await asyncio.wait([first[0]])
        third = asyncio.create_task(model.complete(PROMPT, len))
        await eventually(lambda: len(engine.model.asked) == 3)
        release.set()
        assert [(await task).message.text for task in (first[1], third)] == ["Done."] * 2


@pytest.fixture
async def with_fallback(engine):
    """Starts a worker whose first model gives `first()`, and whose second gives `second()`."""
    async with AsyncExitStack() as stack:

        async def start(first, second=lambda: "From the second.", rest=60):
            await engine.deploy(worker=False)
            engine.model.script = lambda asked: first() if asked.body["model"] == "first" else second()
            models = [await model_named(engine, name) for name in ("first", "second")]
            model = await stack.enter_async_context(aclosing(WithFallback(*models, rest=rest)))
            options = {"task_queue": engine.tuning.task_queue, "environ": engine.environ, "grace": 0}
            await stack.enter_async_context(running_worker(engine.temporal, engine.store, model, **options))

        yield start


def asked_of(engine):
    return [asked.body["model"] for asked in engine.model.asked]


async def answerers(engine):
    return [event["call"]["model"] for event in await engine.events(EventKind.MODEL)]


@pytest.mark.parametrize("status", [503, 401])
async def test_the_fallback_answers_and_the_first_model_is_left_to_rest(engine, with_fallback, status):
    await with_fallback(lambda: Response(status_code=status))
    assert [said(await engine.send(text)) for text in "ab"] == [["From the second."]] * 2
    assert asked_of(engine) == ["first", "second", "second"]
    assert await answerers(engine) == ["openai:second"] * 2


async def test_the_first_model_comes_back(engine, with_fallback):
    answers = [Response(status_code=500), "From the first."]
    await with_fallback(lambda: answers.pop(0), rest=0)
    for text in "ab":
        await engine.send(text)
    assert await answerers(engine) == ["openai:second", "openai:first"]


async def test_half_an_answer_is_withdrawn_before_the_fallback_speaks(engine, with_fallback):
    half = Response("".join(chunks(Says("Half an"))[:-3]), media_type="text/event-stream")
    answers = ["A first answer is held back.", half]
    await with_fallback(lambda: answers.pop(0))
    await engine.send("hi")
    *events, reply = [event async for event in engine.playcall.stream(engine.id, "hello")]
    shown = "".join({"discard": "|"}.get(event.type, event.data.get("text", "")) for event in events)
    assert (shown, said(reply)) == ("Half an|From the second.", ["From the second."])


async def test_a_broken_fallback_does_not_cost_the_first_model_its_retry(engine, with_fallback):
    answers = [Response(status_code=500), "From the first."]
    await with_fallback(lambda: answers.pop(0), lambda: Response(status_code=401))
    assert said(await engine.send("hello")) == ["From the first."]


async def test_the_fallback_is_no_way_round_a_content_filter(engine, with_fallback):
    filtered = "".join(chunks(Says())).replace('"stop"', '"content_filter"')
    await with_fallback(lambda: Response(filtered, media_type="text/event-stream"))
    assert (await engine.send("hello")).owner == "queue"
    assert asked_of(engine) == ["first"]


async def test_the_fallback_never_stands_in_for_a_model_that_a_playbook_names(engine, with_fallback):
    await with_fallback(lambda: Response(status_code=403))
    await engine.deploy({"playbooks/steering.yaml": {"model": "openai:first"}}, worker=False)
    assert (await engine.send("private")).state == "FAILED"
    assert set(asked_of(engine)) == {"first"}
