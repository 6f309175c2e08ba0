"""Signed, ordered and retried webhooks."""

import base64

import pytest
from standardwebhooks import Webhook
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from playcall.store import outbox
from tests.support.engine import eventually
from tests.support.staff import escalated, held

SECRET, OLD_SECRET = ("whsec_" + base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2))


class Receiver:
    """Checks each signature with the Standard Webhooks project's own library."""

    def __init__(self):
        self.status, self.attempts, self.events = 200, [], []

    async def receive(self, request):
        body = await request.body()
        event, _ = (Webhook(secret).verify(body, dict(request.headers)) for secret in (SECRET, OLD_SECRET))
        self.attempts.append(request.headers["webhook-id"])
        if self.status == 200:
            self.events.append(event)
        return Response(status_code=self.status)

    @property
    def types(self):
        return [event["type"] for event in self.events]


async def receiving(engine, changes=None, **settings):
    receiver = Receiver()
    url = await engine.serve(Starlette(routes=[Route("/", receiver.receive, methods=["POST"])]))
    engine.environ |= {"HOOK_URL": url, "HOOK_SECRET": f"{SECRET} {OLD_SECRET}\n"}
    hook = {"url": {"env": "HOOK_URL"}, "secret": {"env": "HOOK_SECRET"}, "retry_after": "20ms"} | settings
    await engine.deploy({"agent.yaml": {"notify": [hook]} | (changes or {})})
    return receiver


async def test_events_come_in_order_through_an_outage_and_a_restart(engine):
    receiver = await receiving(engine)
    receiver.status = 503
    agent1, ticket = await held(engine)
    await engine.send("are you there?")
    await agent1.reply(ticket, "Grüß Gott")
    await agent1.resolve(ticket)
    await eventually(lambda: len(receiver.attempts) > 1)
    await engine.stop_worker()
    assert len(set(receiver.attempts)) == 1
    receiver.status = 200
    await engine.start_worker()
    await eventually(lambda: "conversation.ended" in receiver.types)
    tickets = [f"ticket.{kind}" for kind in ("opened", "claimed", "message", "replied")]
    assert receiver.types == [*tickets, "message.sent", "ticket.closed", "conversation.ended"]
    opened, sent = receiver.events[0]["data"], receiver.events[4]["data"]
    assert (opened["brief"]["summary"], opened["ticket"]["state"]) == ("Wants a person.", "waiting")
    assert sent["messages"] == [{"text": "Grüß Gott", "payload": None, "by": "person", "parts": []}]


async def test_only_unasked_messages_are_sent(engine):
    receiver = await receiving(engine, {"idle": {"nudge_after": "50ms"}}, events=["message.*"])
    await engine.send("hello")
    (event,) = await eventually(lambda: receiver.events)
    line = (await engine.playcall.messages(engine.id))[-1]
    assert (event["data"]["messages"][0]["text"], event["data"]["cursor"]) == (
        "Are you still there?",
        line.cursor,
    )


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        ({"HOOK_SECRET": "hunter2"}, "HOOK_SECRET must be"),
        ({"HOOK_URL": ""}, "no HOOK_URL"),
        ({"HOOK_URL": "x"}, "No answer"),
    ],
)
async def test_what_was_given_up_is_shown_and_can_be_sent_again(engine, broken, words):
    receiver = await receiving(engine, give_up_after="10ms")
    sound = dict(engine.environ)
    engine.environ |= broken
    await escalated(engine)
    (failed,) = await eventually(engine.playcall.desk.failing_webhooks)
    assert failed.given_up and words in failed.problem and "hunter2" not in failed.problem
    engine.environ |= sound
    assert await engine.playcall.desk.retry_webhooks() == 1
    assert await eventually(lambda: receiver.types) == ["ticket.opened"]


async def test_a_dead_senders_delivery_falls_due_again_and_its_late_word_counts_for_nothing(engine):
    receiver = await receiving(engine, retry_after="1h", events=["ticket.opened"], give_up_after="10ms")
    receiver.status = 500
    await escalated(engine)
    await eventually(engine.playcall.desk.failing_webhooks)
    await engine.stop_worker()
    await engine.playcall.desk.retry_webhooks()
    (dead,) = await engine.store.write(outbox.take, 9, 0)
    (living,) = await engine.store.write(outbox.take, 9, 60)
    await engine.store.write(outbox.failed, dead, "Late.", 0)
    assert await engine.store.write(outbox.take, 9, 60) == []
    await engine.store.write(outbox.done, living)
    assert await engine.store.read(outbox.next_due) is None
