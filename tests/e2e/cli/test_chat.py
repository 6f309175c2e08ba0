import asyncio
import json
import os
import pty
import signal
import sqlite3
from contextlib import closing

import httpx
from starlette.responses import JSONResponse

from tests.support.engine import eventually
from tests.support.model import Says, call, chunks, finish, streamed


async def test_piped_lines_give_only_the_replies_on_standard_output(cli):
    cli.model.answers(
        "Hello \x1b[2J\x1b]0;title\x07\x9b\rthere [bold]",
        Says("Tschüss") + finish(),
        "A new conversation",
        finish("ESCALATED", "Wants a person"),
        JSONResponse({"error": {"message": "Wrong key"}}, 401),
    )
    piped = "\ufeffhi\r\n\r\n  \nbye\nagain\nhuman\nanyone?\n/new\nno line end".encode()
    chat = await cli.run("chat", piped=piped)

    assert chat.out.splitlines()[:3] == ["Hello [2J]0;titlethere [bold]", "Tschüss", "A new conversation"]
    assert len(chat.out.splitlines()) == 5
    assert [asked.last for asked in cli.model.asked] == ["hi", "bye", "again", "human", "no line end"]
    assert "bye" not in cli.model.asked[2]
    assert "Model: openai:scripted" in chat.err
    assert "ESCALATED: Wants a person" in chat.err
    assert "FAILED: The model failed" in chat.err
    data = cli.folder / "agent/.playcall"
    assert data.stat().st_mode & 0o777 == 0o700
    assert "turn answered" in (data / "playcall.log").read_text()
    assert "turn answered" not in chat.err
    assert "Reloaded" not in chat.err


async def test_parameters_client_functions_and_a_refused_line(cli):
    cli.write_agent(
        {
            "agent.yaml": {"parameters": {"customer": {"type": "integer", "trusted": True}}},
            "playbooks/help.yaml": {"steps": "- Greet $customer, and use ${TOOL: locate}."},
            "tools/locate.yaml": {"function": {}, "read_only": True},
        }
    )
    cli.model.answers(call("locate"), "You are in Oslo")
    piped = b"x" * 1_000_000 + b'\nwhere am I?\n{"city": "Oslo"}\n'
    chat = await cli.run("chat", "--param", "customer=7", piped=piped, status=1)

    assert chat.out == "You are in Oslo\n"
    assert '{"customer":7}' in cli.model.asked[0].messages[1]["content"]
    assert cli.model.asked[1].result == {"city": "Oslo"}
    assert "1 of the lines got no reply" in chat.err


async def test_ctrl_c_in_a_turn_closes_its_conversation(cli):
    cli.model.script = lambda asked: asyncio.Event().wait()
    chat = await cli.start("chat")
    chat.process.stdin.write(b"refund it\n")
    await eventually(lambda: cli.model.asked, 60)

    assert await chat.ended(signal.SIGINT) == 130
    with closing(sqlite3.connect(cli.folder / "agent/.playcall/playcall.db")) as store:
        assert store.execute("SELECT owner FROM conversations").fetchall() == [("nobody",)]


async def test_a_terminal_shows_words_as_they_come_and_messages_that_nobody_asked_for(cli):
    cli.write_agent({"agent.yaml": {"idle": {"nudge_after": "200ms"}, "messages": {"nudge": "Still there?"}}})
    seen, screen = asyncio.Event(), bytearray()

    async def slowly():
        first, *rest = chunks(Says("Early late"))
        yield first
        await seen.wait()
        yield "".join(rest)

    cli.model.answers(streamed(slowly()))
    ours, theirs = pty.openpty()
    loop = asyncio.get_running_loop()
    loop.add_reader(ours, lambda: screen.extend(os.read(ours, 65536)))
    try:
        chat = await cli.start("chat", stdin=theirs, stdout=theirs, stderr=theirs)
        await eventually(lambda: b"you>" in screen, 60)
        os.write(ours, b"hello\r")
        await eventually(lambda: b"Early" in screen)
        assert b"playbook help" in screen
        seen.set()
        await eventually(lambda: b"you>" in screen.partition(b"Still there?")[2])
        os.write(ours, b"\x04")
        assert await chat.ended() == 0
        assert b"Early late" in screen
    finally:
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)


async def test_a_persons_file_and_buttons_are_written_out_as_text(cli):
    chat = await cli.start("chat", "--conversation", "c1")
    url = (await chat.shows(r"Console: (\S+)/console/"))[1]
    chat.process.stdin.write(b"hi\n")
    await eventually(lambda: "You said: hi" in chat.out)
    parts = [
        {"type": "file", "url": "https://shop.example/l.pdf"},
        {"type": "buttons", "choices": ["Yes", "No"]},
    ]
    async with httpx.AsyncClient(base_url=f"{url}/v1", timeout=60, trust_env=False) as http:
        ticket = (await http.post("/conversations/c1/take-over")).json()["id"]
        await http.post(f"/tickets/{ticket}/reply", json={"text": "Here.", "parts": parts})
    await eventually(lambda: "Here.\nhttps://shop.example/l.pdf\n- Yes\n- No\n" in chat.out)

    shown = await cli.run("conversations", "show", "c1")
    assert [line.strip() for line in shown.out.splitlines()[-3:]] == [parts[0]["url"], "- Yes", "- No"]
    as_json = await cli.run("conversations", "show", "c1", "--json")
    assert json.loads(as_json.out)["messages"][-1]["parts"] == parts
