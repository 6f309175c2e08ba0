"""Every method with every role, on both transports."""

import asyncio

import grpc
import httpx
import pytest
from google.api_core import exceptions

from playcall.dialogflow.methods import METHODS
from playcall.dialogflow.names import PARTICIPANT
from playcall.dialogflow.wire import fill, message_class
from playcall.gateway.auth.authentication import Authenticator
from playcall.gateway.auth.permissions import Permission as P
from playcall.store.journal import journal
from tests.support.google_clients import DIRECT, PROJECT, Assistant, google_apis, kinds, texts
from tests.support.model import call
from tests.support.routes import faults

READING = (P.READ, P.SUGGEST)
NEEDS = {
    "DetectIntent": (P.CHAT,),
    "ServerStreamingDetectIntent": (P.CHAT,),
    "CreateConversation": (P.VOUCH,),
    "GetConversation": READING,
    "ListConversations": (P.SEARCH,),
    "ListMessages": READING,
    "CreateParticipant": (P.VOUCH, P.SUGGEST),
    "GetParticipant": READING,
    "ListParticipants": READING,
    "AnalyzeContent": READING,  # To look the participant up. What it may send depends on its role.
    "StreamingReactiveCompanionSuggestions": (P.SUGGEST,),
    "GetAnswerRecord": (P.SUGGEST,),
    "ListAnswerRecords": (P.SUGGEST, P.AUDIT),
    "UpdateAnswerRecord": (P.SUGGEST,),
    "CompleteConversation": (P.VOUCH, P.OPERATE),
}
STATUSES = {
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "INTERNAL": 500,
    "UNKNOWN": 500,
    "UNIMPLEMENTED": 500,
}


@pytest.fixture
async def google(engine):
    await engine.deploy({"agent.yaml": {"parameters": {"tier": {"trusted": True}, "page": "string"}}})
    async with google_apis(engine.playcall, Authenticator(engine.store)) as google:
        yield google


async def key_for(engine, *roles):
    return await engine.playcall.keys.create("-".join(("some", *roles)), roles=roles)


def request_for(method, conversation):
    """The name that the method is called on, and the rest of its request. None of it starts anything."""
    ids = {"conversations": conversation, "sessions": conversation}
    template = (method.rest.name if method.rest else PARTICIPANT).replace("[", "").replace("]", "")
    name = "/".join(f"{kind}/{ids.get(kind, 'x')}" for kind in template.split("/")[::2])
    fields = {
        "CreateConversation": {
            "conversation": {"conversation_profile": f"{PROJECT}/conversationProfiles/nope"}
        },
        "CreateParticipant": {"participant": {"role": "HUMAN_AGENT"}},
        "ListAnswerRecords": {"filter": f"conversation_id={conversation}"},
    }
    return name, fields.get(method.name, {})


async def over_grpc(channel, method, version, name, fields, headers):
    field = method.rest.field if method.rest else "participant"
    named = {"answer_record": {"name": name}} if "." in field else {field: name}
    request = fill((await message_class(version, method.request))(), fields | named).SerializeToString()
    call = channel.unary_unary(method.path(version))(request, metadata=list(headers.items()))
    return STATUSES.get((await call.code()).name, 200)


async def over_rest(http, method, version, name, fields, headers):
    binding = method.rest
    body = fields if binding.body == "*" else fields.get(binding.body)
    query = {key: value for key, value in fields.items() if isinstance(value, str)}
    url = f"/{version}/{name}{binding.suffix}"
    status = (await http.request(binding.verb, url, params=query, json=body, headers=headers)).status_code
    return min(status, 500)


async def test_every_method_refuses_whoever_lacks_its_permission(engine, google):
    async with (
        grpc.aio.insecure_channel(google.address, DIRECT) as channel,
        httpx.AsyncClient(base_url=google.url, trust_env=False, verify=False, timeout=60) as http,
    ):
        ways = {
            f"{method.name} {version} {send.__name__}": (send, client, method, version)
            for method in METHODS
            for version in method.versions
            for send, client in [(over_grpc, channel), (over_rest, http)][: 2 if method.rest else 1]
        }

        async def attempt(way, credential, conversation, body):
            send, client, method, version = ways[way]
            headers = {"authorization": f"Bearer {credential}"} if credential else {}
            return await send(client, method, version, *request_for(method, conversation), headers)

        expectations = {way: NEEDS[way.split()[0]] for way in ways}
        assert await faults(engine, ways, expectations, attempt) == []


async def test_each_party_speaks_only_with_its_own_permission(engine, google):
    centres = {
        role: google.centre(credential=(await key_for(engine, role)).secret)
        for role in ("client", "agent", "auditor")
    }
    await centres["client"].create(engine.id)
    customer, agent = [await centres["client"].join(engine.id, role) for role in ("END_USER", "HUMAN_AGENT")]
    for role, participant in [
        ("client", agent),
        ("agent", customer),
        ("auditor", agent),
        ("auditor", customer),
    ]:
        with pytest.raises(exceptions.PermissionDenied):
            await centres[role].say(participant, "Not mine to say")
    assert not (
        await centres["client"].say(customer, "Card 4111 1111 1111 1111")
    ).human_agent_suggestion_results
    await centres["agent"].say(agent, "Hello")
    assert [by for by, _ in await engine.texts()] == ["customer", "person"]
    page = await centres["auditor"].conversations.list_messages(
        {"parent": f"{PROJECT}/conversations/{engine.id}"}
    )
    assert page.messages[1].content == "Card ⟦card 1⟧"
    (read,) = await engine.store.read(journal.entries, engine.id, kinds=["audit.read"])
    assert "auditor" in read.envelope.actor

    await engine.playcall.send(f"{engine.id}-bot", "hi")
    with pytest.raises(exceptions.PermissionDenied):
        await centres["agent"].conversations.list_messages(
            {"parent": f"{PROJECT}/conversations/{engine.id}-bot"}
        )


async def test_a_customer_sees_no_trace_and_vouches_for_nothing(engine, google):
    token = (await engine.playcall.tokens.mint(engine.id, trusted={"tier": "gold"})).token
    session = google.session(engine.id, "v3beta1", credential=token)
    engine.model.answers(call("getOrder", id="A-1"), "Found it.")
    *partial, final = await session.stream("my order", 1, parameters={"page": "home"})
    result = final.query_result
    assert (texts(result), kinds(result)) == (["Found it."], ["text"])
    assert not (result.parameters or result.trace_blocks or "generative_info" in result)
    assert not any(word in str([*partial, final]) for word in ("getOrder", "kettle", "gold", "steering"))
    for settings in ({"parameters": {"tier": "top"}}, {"payload": {"a": 1}}, {"current_playbook": "refund"}):
        with pytest.raises(exceptions.PermissionDenied):
            await session.say("hi", **settings)
    assert kinds(await session.listen(wait=0)) == []

    centre = google.centre(credential=token)
    page = await centre.conversations.list_messages({"parent": f"{PROJECT}/conversations/{engine.id}"})
    assert [one.name.count("/") for one in page.messages] == [7, 7]
    agent = await google.centre(credential=(await key_for(engine, "client")).secret).join(
        engine.id, "HUMAN_AGENT"
    )
    with pytest.raises(exceptions.PermissionDenied):
        await centre.say(agent, "I approve my own refund")
    await engine.playcall.operations.close(engine.id)
    with pytest.raises(exceptions.FailedPrecondition, match="has ended"):
        await session.say("hi")


async def test_revoking_a_key_ends_its_stream(engine, google):
    key = await key_for(engine, "client", "agent")
    centre = google.centre(credential=key.secret)
    await centre.create(engine.id)
    engine.model.companion = lambda asked: "Yes."
    async with Assistant(await centre.join(engine.id, "HUMAN_AGENT")).open(
        google, "Why?", credential=key.secret
    ) as stream:
        await stream.until("answer_record")
        await engine.playcall.keys.revoke(key.id)
        with pytest.raises(exceptions.Unauthenticated, match="revoked"):
            await asyncio.wait_for(stream.rest(), 60)
