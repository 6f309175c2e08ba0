"""Files and buttons, from a person's reply to each kind of client."""

import json

from tests.support.google_clients import PROJECT, texts

FILE = {"type": "file", "url": "https://shop.example/l.pdf", "name": "Label", "media_type": "application/pdf"}
BUTTONS = {"type": "buttons", "choices": ["Yes", "No"]}
AS_TEXT = "Will this do?\nLabel: https://shop.example/l.pdf\n- Yes\n- No"


async def taken_over(engine):
    """Gives an HTTP client, and the path to which the holder posts replies."""
    ticket = await engine.playcall.desk.take_over(engine.id)
    return await engine.http(), f"/v1/tickets/{ticket.id}/reply"


async def test_http_gives_parts_in_transcripts_and_streams_and_google_gets_text(engine, google):
    await engine.deploy()
    session, here = google.session(engine.id), f"/v1/conversations/{engine.id}"
    await session.say(json.dumps(BUTTONS))
    http, reply = await taken_over(engine)

    sent = await http.post(reply, json={"text": "Will this do?", "parts": [FILE, BUTTONS]})
    assert sent.status_code == 200

    for path in (f"{here}/messages", reply.replace("/reply", "/messages")):
        *earlier, last = (await http.get(path)).json()["messages"]
        assert (last["by"], last["text"], last["parts"]) == ("person", "Will this do?", [FILE, BUTTONS])
        assert [message["by"] for message in earlier[:2]] == ["customer", "bot"]
        assert not any("parts" in message for message in earlier)
    assert texts(await session.listen(wait=0))[-1] == AS_TEXT
    listed = await google.centre().conversations.list_messages(
        {"parent": f"{PROJECT}/conversations/{engine.id}"}
    )
    assert listed.messages[0].content == AS_TEXT

    await engine.playcall.operations.close(engine.id)
    stream = (await http.get(f"{here}/messages/stream")).text.splitlines()
    streamed = [json.loads(line.removeprefix("data: ")) for line in stream if line.startswith("data: ")]
    assert [message["parts"] for message in streamed if "parts" in message] == [[FILE, BUTTONS]]


async def test_parts_that_no_client_should_show_are_refused(engine):
    await engine.deploy()
    await engine.send("hi")
    http, reply = await taken_over(engine)
    wrong = [
        FILE | {"url": "javascript:alert(1)"},
        BUTTONS | {"choices": []},
        BUTTONS | {"choices": [" "]},
        {"type": "video"},
        {"url": FILE["url"]},
    ]

    for part in wrong:
        assert (await http.post(reply, json={"parts": [part]})).status_code == 400, part
    turn = await http.post(f"/v1/conversations/{engine.id}/turns", json={"text": "hi", "parts": [FILE]})

    assert turn.status_code == 400
    assert not any(message.parts for message in await engine.playcall.messages(engine.id))
