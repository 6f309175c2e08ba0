"""Google's Dialogflow CX client, holding conversations."""

import asyncio

import pytest
import requests
from google.api_core import exceptions

from playcall.core.journal import EventKind
from playcall.gateway.client import Playcall
from playcall.store.store import Store
from tests.support.engine import eventually, running_engine
from tests.support.google_clients import AGENT, PROJECT, google_apis, kinds, texts
from tests.support.model import Says, call, finish

FULL, BASIC = 1, 2
LOCATE = {
    "agent.yaml": {"dialogflow_ids": {"7c1e": "tools/locate", "playbooks/9a2f": "playbooks/returns"}},
    "playbooks/steering.yaml": {"steps": "- ${TOOL: locate} ${TOOL: orders} ${PLAYBOOK: returns}"},
    "tools/locate.yaml": {
        "description": "Finds the customer.",
        "read_only": True,
        "function": {"input": {"type": "object", "properties": {"precise": {"type": "boolean"}}}},
    },
}


def actions(holder):
    return [type(action).pb(action).WhichOneof("action") for action in holder.actions]


@pytest.mark.parametrize(("version", "transport"), [("v3", "grpc"), ("v3", "rest"), ("v3beta1", "rest")])
async def test_a_conversation_with_a_client_tool_an_escalation_and_a_persons_replies(
    engine, google, version, transport
):
    await engine.deploy(LOCATE)
    engine.model.answers(
        "Hello.",
        call("locate", precise=True),
        "You are in Zürich.",
        finish("ESCALATED", "Upset."),
        "Hello again.",
    )
    session, desk = google.session(engine.id, version, transport), engine.playcall.desk
    first = await session.say("hi")
    assert (first.text, texts(first), first.match.match_type.name) == ("hi", ["Hello."], "PLAYBOOK")

    asked = (await session.say("where am I?")).response_messages[0].tool_call
    assert (asked.tool, asked.action, asked.input_parameters) == (
        f"{AGENT}/tools/7c1e",
        "locate",
        {"precise": True},
    )
    result = {
        "tool": asked.tool,
        "action": asked.action,
        "output_parameters": {"city": "Zürich", "zip": 8001},
    }
    assert texts(await session.say({"tool_call_result": result})) == ["You are in Zürich."]
    assert engine.model.asked[-1].result == {"city": "Zürich", "zip": 8001}
    assert "8001.0" not in engine.model.asked[-1].last

    escalated = await session.say("a person, now")
    assert kinds(escalated) == ["text", "live_agent_handoff", "end_interaction"]
    assert escalated.response_messages[1].live_agent_handoff.metadata["conversation"] == engine.id

    listening = asyncio.create_task(session.listen())
    ticket = (await desk.take_next()).id
    await desk.reply(ticket, "A person here.")
    heard = await listening
    assert (kinds(heard), texts(heard), heard.diagnostic_info["by"]) == (
        ["text"],
        ["A person here."],
        ["person"],
    )

    await desk.reply(ticket, "What is wrong?")
    assert texts(await session.say("my kettle")) == ["What is wrong?"]
    assert kinds(await session.listen(wait=0)) == []
    assert texts(await session.listen(after=heard.diagnostic_info["cursor"])) == ["What is wrong?"]

    await desk.reply(ticket, "A new one is on its way.")
    await desk.resolve(ticket)
    last = await session.listen()
    assert (texts(last)[0], kinds(last)[-1]) == ("A new one is on its way.", "end_interaction")

    again = await session.say("hi")
    assert (texts(again), again.diagnostic_info["conversation"]) == (["Hello again."], f"{engine.id}=2")
    (started,) = await engine.events(EventKind.STARTED, conversation=f"{engine.id}=2")
    assert started["follows"] == engine.id


async def test_last_words_and_a_takeover_reach_a_client_that_never_listens(engine, google):
    await engine.deploy()
    session, desk = google.session(engine.id), engine.playcall.desk
    await session.say("hi")
    ticket = (await desk.take_over(engine.id)).id
    assert kinds(await session.say("hello?"))[-2:] == ["live_agent_handoff", "end_interaction"]
    assert kinds(await session.say("anyone?")) == []
    await desk.reply(ticket, "Refunded.")
    await desk.resolve(ticket)
    said = texts(await session.say("thanks"))
    assert (said[0], said[-1]) == ("Refunded.", "You said: thanks")


async def test_gateways_that_race_for_a_closed_session_start_one_conversation(engine, google):
    await engine.deploy()
    engine.model.script = lambda asked: finish() if asked.last == "bye" else f"You said: {asked.last}"
    async with (
        Store.open(engine.database) as store,
        Playcall.over(engine.temporal, store, engine.tuning) as playcall,
        google_apis(playcall) as other,
    ):
        sessions = [google.session(engine.id), other.session(engine.id)]
        for number in (2, 3):
            assert kinds(await sessions[0].say("bye")) == ["text", "end_interaction"]
            results = await asyncio.gather(*(sessions[at % 2].say(f"again {at}") for at in range(4)))
            assert {result.diagnostic_info["conversation"] for result in results} == {f"{engine.id}={number}"}
            assert [texts(result) for result in results] == [[f"You said: again {at}"] for at in range(4)]


async def test_agents_keep_their_sessions_apart_and_any_session_id_works(engine, google):
    await engine.deploy()
    await engine.deploy({"agent.yaml": {"name": "bank", "dialogflow_ids": {"b4": "agent"}}})
    with pytest.raises(exceptions.NotFound, match="dialogflow_ids"):
        await google.session(engine.id).say("hi")
    found = []
    for agent, id in [
        ("shop", engine.id),
        ("b4", engine.id),
        ("shop", f"{engine.id}=2"),
        ("shop", "客 户|1"),
    ]:
        for transport in ("grpc", "rest"):
            result = await google.session(
                id, "v3", transport, agent=f"{PROJECT}/agents/{agent}/environments/e"
            ).say(transport)
            found.append(result.diagnostic_info["conversation"])
    assert found[::2] == found[1::2] and len(set(found)) == 4
    assert [(await engine.playcall.conversation(id)).agent for id in found[::2]] == [
        "shop",
        "bank",
        "shop",
        "shop",
    ]


async def test_parameters_travel_as_trusted_as_secrets_or_plainly(engine, google):
    bound = {
        "auth": {"bearer": {"secret": "token"}},
        "actions": {"getOrder": {"bind": {"id": "payload.order"}}},
    }
    declared = {
        "customer": {"trusted": True},
        "payload": {"type": "object", "trusted": True},
        "count": "integer",
    }
    await engine.deploy({"agent.yaml": {"parameters": declared}, "tools/orders.yaml": bound})
    engine.model.answers(call("getOrder"), "A kettle.", "Fine.")
    session = google.session(engine.id, "v3beta1")
    given = {"customer": "c-7", "count": 3, "token": "s3cr3t-value", "page": "home"}
    result = await session.say("my order", FULL, parameters=given, payload={"order": 1001})
    assert result.parameters == {"customer": "c-7", "count": 3, "page": "home"}
    (read,) = engine.shop.reads
    assert (read.url.path, read.headers["authorization"]) == ("/orders/1001", "Bearer s3cr3t-value")
    (turn,) = await engine.events(EventKind.TURN)
    assert turn["trusted"] == {"customer": "c-7", "payload": {"order": 1001}}
    assert "s3cr3t" not in f"{result}{await engine.events()}{await engine.histories()}"

    assert "page" not in (await session.say("thanks", parameters={"page": None})).parameters
    for wrong in ({"count": "three"}, {"token": 5}, {"page": float("nan")}):
        with pytest.raises(exceptions.InvalidArgument):
            await session.say("again", parameters=wrong)


async def test_views_generative_info_and_trace_blocks(engine, google):
    await engine.deploy(LOCATE)
    engine.shop.on_order = lambda order: {"serial": 2**60 + 1}
    engine.model.answers(
        call("run_returns", summary="Wants to return.", order_id="A-1"),
        Says("One moment.") + call("getOrder", id="A-1"),
        "Sure?",
        finish(summary="Returned."),
        "Anything else?",
        *["Fine."] * 4,
    )
    beta, stable = google.session(engine.id, "v3beta1"), google.session(engine.id, "v3", "rest")
    result = await beta.say("return A-1", FULL)
    info = result.generative_info
    assert info.current_playbooks == [f"{AGENT}/playbooks/steering", f"{AGENT}/playbooks/9a2f"]
    assert actions(info.action_tracing_info) == [
        *("user_utterance", "playbook_invocation", "agent_utterance", "tool_use", "agent_utterance")
    ]
    _, invoked, _, used, _ = info.action_tracing_info.actions
    assert invoked.playbook_invocation.playbook_input.action_parameters == {"order_id": "A-1"}
    assert (used.tool_use.action, used.tool_use.output_action_parameters) == (
        "getOrder",
        {"serial": str(2**60 + 1)},
    )
    assert actions(result.trace_blocks[0]) == ["user_utterance", "llm_call", "playbook_invocation"]
    assert result.trace_blocks[0].actions[1].llm_call.token_count.total_input_token_count == 100

    blocks = (await stable.say("yes", FULL)).trace_blocks
    assert [
        (block.playbook_trace_metadata.display_name, block.end_state.name, actions(block)) for block in blocks
    ] == [
        ("returns", "OUTPUT_STATE_OK", ["user_utterance"]),
        ("steering", "OUTPUT_STATE_PENDING", ["agent_utterance"]),
    ]
    usual, basic = await beta.say("a"), await beta.say("b", BASIC)
    assert ("generative_info" in usual, "diagnostic_info" in usual, len(usual.trace_blocks)) == (
        True,
        True,
        0,
    )
    assert ("generative_info" in basic, "diagnostic_info" in basic, texts(basic)) == (False, False, ["Fine."])


async def test_current_playbook_events_and_a_failed_or_mismatched_tool_result(engine, google):
    await engine.deploy(LOCATE)
    session = google.session(engine.id, "v3beta1")
    result = await session.say({"event": {"event": "WELCOME"}}, current_playbook=f"{AGENT}/playbooks/9a2f")
    assert (result.trigger_event, result.match.match_type.name) == ("WELCOME", "EVENT")
    assert (engine.model.asked[0].goal, engine.model.asked[0].last) == ("returns", "[Event: WELCOME]")
    with pytest.raises(exceptions.InvalidArgument, match="no playbook named nope"):
        await session.say("hi", current_playbook=f"{AGENT}/playbooks/nope")

    engine.model.answers(call("locate"), "I cannot find you.")
    await session.say("where am I?", current_playbook=f"{AGENT}/playbooks/steering")
    with pytest.raises(exceptions.FailedPrecondition):
        await session.say({"tool_call_result": {"action": "pay", "output_parameters": {"paid": True}}})
    result = await session.say({"tool_call_result": {"action": "locate", "error": {"message": "No signal"}}})
    assert "No signal" in engine.model.asked[-1].last
    assert result.generative_info.action_tracing_info.actions[0].tool_use.output_action_parameters == {
        "error": "No signal"
    }


async def test_a_flow_reports_its_intent_and_page_and_reads_the_payload(engine, google):
    flow = {
        "routes": [{"intent": "hours", "say": "Open in $request.payload.city.", "page": "visit"}],
        "pages": {"visit": {"entry": {"say": {"payload": {"chips": ["Map"]}}}}},
    }
    agent = {
        "name": "desk",
        "start": "menu",
        "dialogflow_ids": {"f1": "flows/menu", "p1": "flows/menu/pages/visit"},
    }
    await engine.deploy(
        base={
            "agent.yaml": agent,
            "intents/hours.yaml": {"phrases": ["when are you open"]},
            "flows/menu.yaml": flow,
        }
    )
    session = google.session(engine.id)
    assert (await session.say("qqq zzz")).match.match_type.name == "NO_MATCH"
    result = await session.say("when are you open", FULL, payload={"city": "Bern"})
    assert (texts(result), result.response_messages[1].payload) == (["Open in Bern."], {"chips": ["Map"]})
    assert (result.match.intent.display_name, result.current_page.display_name) == ("hours", "visit")
    assert result.current_page.name == f"{AGENT}/flows/f1/pages/p1"
    assert result.trace_blocks[0].flow_trace_metadata.display_name == "menu"


@pytest.mark.parametrize("transport", ["grpc", "rest"])
async def test_streaming_gives_drafts_apart_from_the_messages(engine, google, transport):
    await engine.deploy()
    session = google.session(engine.id, "v3", transport)
    *partial, final = await session.stream('a "b" ] }')
    assert {
        (response.response_type.name, len(response.query_result.response_messages)) for response in partial
    } == {("PARTIAL", 0)}
    progress = [response.query_result.diagnostic_info["progress"] for response in partial]
    assert "".join(step["text"] for step in progress if step["type"] == "token") == 'You said: a "b" ] }'
    assert (final.response_type.name, texts(final.query_result)) == ("FINAL", ['You said: a "b" ] }'])
    assert len(await session.stream("again", BASIC)) == 1
    with pytest.raises(exceptions.BadRequest):
        await session.stream(" ")


@pytest.mark.parametrize("transport", ["grpc", "rest"])
async def test_shutting_down_mid_turn_is_never_unavailable_and_a_resend_is_the_same_turn(
    engine, google, transport
):
    await engine.deploy()
    release = asyncio.Event()

    async def slow(asked):
        await release.wait()
        return f"Answer {len(engine.model.asked)}."

    engine.model.script = slow
    async with google_apis(engine.playcall) as stopping:
        client = google.at(stopping)
        sending = asyncio.create_task(client.session(engine.id, "v3", transport).say("refund it"))
        await eventually(lambda: engine.model.asked)
    with pytest.raises(
        exceptions.DeadlineExceeded if transport == "grpc" else exceptions.InternalServerError
    ):
        await sending
    release.set()
    session = google.session(engine.id, "v3", transport)
    assert texts(await session.say("refund it")) == ["Answer 1."]
    assert texts(await session.say("refund it")) == ["Answer 2."]


async def test_a_turn_that_gets_no_reply_in_time_is_not_retried(temporal, tmp_path):
    async with (
        running_engine(temporal, tmp_path, turn_timeout=0.2) as engine,
        google_apis(engine.playcall) as google,
    ):
        await engine.deploy(worker=False)
        for transport in ("grpc", "rest"):
            with pytest.raises(exceptions.GatewayTimeout, match="Is a worker running"):
                await google.session(engine.id, "v3", transport).say("hi")


@pytest.mark.parametrize("transport", ["grpc", "rest"])
async def test_a_listener_that_hangs_up_loses_no_message(engine, google, transport):
    await engine.deploy()
    session, desk = google.session(engine.id, "v3", transport), engine.playcall.desk
    await session.say("hi")
    ticket = (await desk.take_over(engine.id)).id
    assert "live_agent_handoff" in kinds(await session.listen())
    with pytest.raises((exceptions.DeadlineExceeded, requests.Timeout)):
        await session.client.detect_intent(
            session.request({"event": {"event": "playcall.listen"}}), timeout=0.2
        )
    await desk.reply(ticket, "A person here.")
    await desk.reply(ticket, "Hello?")
    assert texts(await session.listen(wait=0)) == ["A person here.", "Hello?"]


async def test_every_message_reaches_the_client_once_and_in_order_across_hand_backs(engine, google):
    await engine.deploy()
    engine.model.answers(finish("FAILED", "Broke."), "I am back.", finish("ESCALATED", "Again."))
    session, desk, got = google.session(engine.id), engine.playcall.desk, []
    got.append(await session.say("hi"))
    ticket = (await desk.take_next()).id
    await desk.note(ticket, "For colleagues only.")
    await desk.reply(ticket, "Fixed.")
    await desk.hand_back(ticket, speak=True)
    while "I am back." not in texts(got[-1]):
        got.append(await session.listen())
    got.append(await session.say("a person after all"))
    await desk.resolve((await desk.take_next()).id)
    got.append(await session.listen())
    assert [text for result in got for text in texts(result)] == [
        text for by, text in await engine.texts() if by != "customer"
    ]
    assert sum("live_agent_handoff" in kinds(result) for result in got) == 2


async def test_a_trace_survives_a_sensitive_value_that_equals_a_token_count(engine, google):
    await engine.deploy({"agent.yaml": {"parameters": {"pin": {"sensitive": True}}}})

    result = await google.session(engine.id, "v3beta1").say("hi", FULL, parameters={"pin": "100"})

    assert texts(result) == ["You said: hi"]
    assert "agent_utterance" in actions(result.trace_blocks[-1])
