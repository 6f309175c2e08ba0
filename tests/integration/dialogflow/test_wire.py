"""What is not supported, what is malformed, and what JSON becomes on the wire."""

import json

import grpc
import httpx
import pytest
from google.api_core import exceptions
from google.cloud.dialogflowcx_v3beta1 import DetectIntentResponse
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.core.errors import SetupError
from playcall.dialogflow.grpc_server import serving_grpc
from playcall.dialogflow.wire import fill, plain, struct
from tests.support.google_clients import AGENT, DIRECT, PROJECT

HI = {"queryInput": {"text": {"text": "hi"}, "languageCode": "en"}}


@pytest.fixture
async def http(google):
    async with httpx.AsyncClient(base_url=google.url, trust_env=False, verify=False) as http:
        yield http


@pytest.mark.parametrize("transport", ["grpc", "rest"])
async def test_what_is_not_supported_is_unimplemented(engine, google, transport):
    session = google.session(engine.id, "v3", transport)
    for attempt in (
        session.client.match_intent({"session": session.name, "query_input": {"text": {"text": "hi"}}}),
        google.client("Agents", "v3", transport).get_agent({"name": AGENT}),
        google.client("ConversationProfiles", "v2", transport).list_conversation_profiles(
            {"parent": PROJECT}
        ),
        session.say({"dtmf": {"digits": "1"}}),
        session.say("hi", disable_webhook=True),
        session.say("hi", search_config={"filter_specs": [{"filter": "a = 1"}]}),
    ):
        with pytest.raises(exceptions.MethodNotImplemented):
            await attempt


async def test_rest_is_read_leniently_and_written_canonically(engine, http):
    await engine.deploy()
    url = f"/v3/{AGENT}/sessions/{engine.id}:detectIntent"
    unknown = {"queryParams": {"timeZone": "UTC", "searchConfig": {}, "playbookStateOverride": {"a": 1}}}
    snake = {"query_input": {"text": {"text": "hi"}}, "response_view": "DETECT_INTENT_RESPONSE_VIEW_BASIC"}
    for body in (json.dumps(HI | unknown), "\ufeff" + json.dumps(snake)):
        response = (await http.post(url, content=body)).json()
        assert response["queryResult"]["responseMessages"] == [{"text": {"text": ["You said: hi"]}}]
        assert response["responseType"] == "FINAL"


async def test_bad_requests_get_a_clear_error_and_start_nothing(engine, google, http):
    await engine.deploy()
    url = f"/v3/{AGENT}/sessions/{engine.id}:detectIntent"
    deep = '{"queryParams": {"parameters": {"a": %s}}}'
    bodies = ["", "{", "[]", b"\xff", '{"queryInput": 5}', '{"queryInput": {"text": {"text": "\\ud800"}}}']
    bodies += [deep % ("[" * depth + "]" * depth) for depth in (60, 100_000)] + [deep % ("9" * 400)]
    bodies += [
        json.dumps({"queryInput": {"text": {"text": "x" * 20_000}}}),
        json.dumps(HI | {"responseView": []}),
    ]
    for body in bodies:
        error = (await http.post(url, content=body)).json()["error"]
        assert (error["code"], error["status"]) == (400, "INVALID_ARGUMENT"), body[:50]
    for query in ("pageToken=x", "pageSize=-1", "pageSize=many", "filter=x"):
        for collection in ("conversations", "answerRecords", f"conversations/{engine.id}/messages"):
            assert (await http.get(f"/v2/{PROJECT}/{collection}?{query}")).status_code == 400
    for collection, bits in [("conversations", 63), ("answerRecords", 31)]:
        assert (await http.get(f"/v2/{PROJECT}/{collection}?pageToken={2**bits - 1}")).json() == {}
    assert (await http.post(url, content=b" " * 2_000_000)).status_code == 413
    assert (await http.post(url, json=HI, headers={"Origin": "https://elsewhere.example"})).status_code == 403
    assert (await http.post(url, json=HI, headers={"Host": "elsewhere.example"})).status_code == 403

    async with grpc.aio.insecure_channel(google.address, DIRECT) as channel:
        detect = channel.unary_unary("/google.cloud.dialogflow.cx.v3.Sessions/DetectIntent")
        for content, code in [
            (b"\xff\xff", "INVALID_ARGUMENT"),
            (b"", "INVALID_ARGUMENT"),
            (bytes(2_000_000), "RESOURCE_EXHAUSTED"),
        ]:
            assert (await detect(content).code()).name == code
    with pytest.raises(exceptions.NotFound):
        await google.session(engine.id).listen()
    assert not engine.model.asked


async def test_a_taken_port_or_an_unusable_certificate_stops_the_start(engine, google, tmp_path):
    (junk := tmp_path / "junk.pem").write_text("junk")
    for options, cause in [
        ({"port": int(google.address.rpartition(":")[2])}, "cannot listen"),
        ({"port": 0, "tls": (junk, junk)}, "PEM"),
        ({"port": 0, "tls": (junk, tmp_path / "missing.pem")}, "No such file"),
    ]:
        with pytest.raises(SetupError, match=cause):
            async with serving_grpc(engine.playcall, None, host="127.0.0.1", **options):
                pass


def received(value):
    """What a client gets of a tool's output, in the deepest place that a response has."""
    action = {"tool_use": {"output_action_parameters": struct(value)}}
    fields = {"query_result": {"generative_info": {"action_tracing_info": {"actions": [action]}}}}
    response = DetectIntentResponse.pb().FromString(
        fill(DetectIntentResponse.pb()(), fields).SerializeToString()
    )
    return plain(
        response.query_result.generative_info.action_tracing_info.actions[0].tool_use.output_action_parameters
    )


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.floats(allow_nan=False, allow_infinity=False)
)
JSON = st.recursive(
    SCALARS | st.text(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.text(), JSON, max_size=3))
def test_json_arrives_unchanged(value):
    assert received(value) == value


def test_what_a_struct_cannot_hold_arrives_as_text():
    deep = "end"
    for _ in range(200):
        deep = {"a": deep}
    assert json.dumps(received(deep)).count("a") == 200
    assert received([10**400]) == {"output": [str(10**400)]}
