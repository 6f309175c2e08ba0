import re
from pathlib import Path

import pytest

from tests.support.talk import Talk

SHOP = """
--- agent
name: shop
start: main
parameters: {customer: {trusted: true}}
--- intents/order
phrases: ["I want to order", "order a [large](size) shirt"]
parameters: {size: size}
--- intents/hours
phrases: [when are you open]
--- intents/stop
phrases: [never mind]
--- intents/person
phrases: [let me talk to a person]
--- entities/size
values: {L: [large, big], S: small}
--- route_groups/anywhere
routes:
  - {intent: person, say: Fetching a colleague., handoff: asked for a person}
--- flows/main
routes:
  - {intent: order, page: shirt}
  - intent: hours
    say: [Nine to five., {language: de, text: Neun bis fünf.}]
include: [anywhere]
events:
  sys.no-match-default: {say: Pardon}
  sys.no-input-default: {say: Anyone there}
  sale: {say: [Sale, {payload: {for: $session.params.customer}}]}
pages:
  shirt:
    entry: {say: A shirt.}
    form:
      size: {entity: size, ask: {say: Which size}}
      count:
        entity: sys.number
        ask: {say: How many}
        events:
          sys.no-match-1: {say: A number please}
          sys.no-match-3: {handoff: lost}
      wrap: {required: false, default: none}
    routes:
      - {intent: stop, set: {size: null}, say: Fine., page: PREVIOUS_PAGE}
      - {when: $page.params.size.status = "UPDATED", say: $session.params.size it is.}
      - {when: $page.params.status = FINAL, page: done}
  done:
    entry:
      set: {$flow.total: "$sys.func.MULTIPLY($session.params.count, 9.95)"}
      say:
        - cases:
            - {when: $flow.total > 20, say: $flow.total with free delivery.}
            - say: $flow.total
    routes:
      - end_session: true
"""


@pytest.fixture
def talk(tmp_path):
    return Talk(tmp_path, SHOP)


async def test_a_form_asks_for_each_field_and_the_session_ends(talk):
    assert await talk.say("I want to order") == ["A shirt.", "Which size"]
    assert await talk.say("a big one") == ["L it is.", "How many"]
    assert await talk.say("three") == ["29.85 with free delivery."]
    assert talk.parameters == {"size": "L", "count": 3, "wrap": "none"}
    assert (talk.reply.state, talk.reply.owner) == ("OK", "nobody")


async def test_what_is_already_known_is_not_asked(talk):
    assert await talk.say("order a small shirt") == ["A shirt.", "S it is.", "How many"]


async def test_one_answer_can_fill_the_whole_form(talk):
    await talk.say("I want to order")
    assert await talk.say("2 small") == ["S it is.", "19.9"]


async def test_reprompts_count_and_replace_the_question(talk):
    await talk.say("order a large shirt")
    assert await talk.say("banana") == ["A number please"]
    assert await talk.say("") == ["Anyone there", "How many"]
    assert await talk.say("banana") == ["Pardon", "How many"]
    assert len(await talk.say("banana")) == 1
    assert talk.reply.state == "ESCALATED"
    assert talk.bodies("conversation.escalated")[0].reason == "The flow main, on page shirt, handed off: lost"


async def test_the_flows_intents_apply_on_its_pages_and_the_pages_only_there(talk):
    assert await talk.say("never mind") == ["Pardon"]
    await talk.say("order a large shirt")
    assert await talk.say("when are you open?") == ["Nine to five.", "How many"]
    assert await talk.say("never mind") == ["Fine."]
    assert "size" not in talk.parameters


async def test_a_handoff_in_the_flows_own_words_is_announced_once(talk):
    assert await talk.say("let me talk to a person") == ["Fetching a colleague."]
    assert (talk.reply.state, talk.reply.owner) == ("ESCALATED", "queue")


async def test_events_and_payloads(talk):
    assert await talk.say(event="sale", trusted={"customer": 7}) == ["Sale", {"for": 7}]
    assert await talk.say(event="unknown") == []


async def test_messages_are_in_the_conversations_language_or_else_the_agents(talk):
    assert await talk.say("when are you open", language="de-AT") == ["Neun bis fünf."]
    assert await talk.say("when are you open", language="it") == ["Nine to five."]


async def test_an_intent_whose_condition_fails_sets_nothing(tmp_path):
    talk = Talk(
        tmp_path,
        """
        --- intents/pay
        phrases: ["pay [5](amount)"]
        parameters: {amount: sys.number}
        --- flows/main
        routes:
          - intent: pay
            when: $intent.params.amount.resolved <= 200
            say: Paid $intent.params.amount.original
        events: {sys.no-match-default: {say: Pardon}}
        """,
    )
    assert await talk.say("pay 900") == ["Pardon"]
    assert talk.parameters == {}
    assert await talk.say("pay twelve") == ["Paid twelve"]


async def test_pages_that_go_round_are_stopped(tmp_path):
    talk = Talk(tmp_path, "--- flows/main\nroutes: [{page: a}]\npages: {a: {routes: [{page: START_PAGE}]}}")
    await talk.say("hello")
    assert "more than 40 routes" in talk.bodies("conversation.escalated")[0].reason


async def test_a_parameter_that_keeps_growing_is_stopped(tmp_path):
    growing = "{set: {a: [$session.params.a, $session.params.a, 1]}, page: START_PAGE}"
    talk = Talk(tmp_path, f"--- flows/main\nroutes: [{growing}]")
    await talk.say("hello")
    assert "bytes" in talk.bodies("conversation.escalated")[0].reason
    assert talk.parameters == {}


async def test_the_manuals_example(tmp_path):
    example = (
        (Path(__file__).parents[3] / "docs/guides/flows.md").read_text().split("```")[1].removeprefix("yaml")
    )
    files = re.sub(r"(?m)^# (?=\S+yaml$)", "--- ", example) + "--- agent\nname: shop\nstart: claim"
    talk = Talk(tmp_path, files, tools=[{"sessionInfo": {"parameters": {"claim_id": "C-7"}}}])
    assert await talk.say("my parcel is damaged") == ["Which order is it?"]
    assert await talk.say("It is A-1001") == ["When did it arrive?"]
    assert await talk.say("yesterday") == ["Your claim is C-7."]


@pytest.mark.parametrize(("handoff", "state"), [("true", "ESCALATED"), ("false", "PENDING")])
async def test_handoff_may_be_a_boolean(tmp_path, handoff, state):
    talk = Talk(tmp_path, f"--- flows/main\nroutes: [{{handoff: {handoff}}}]")
    await talk.say("hello")
    assert talk.reply.state == state
