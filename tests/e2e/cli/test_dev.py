import signal
import socket

import httpx
import pytest

from playcall.cli.data_folder import running_temporal
from playcall.cli.serving import listen
from tests.support.engine import eventually


async def say(url, conversation, text):
    async with httpx.AsyncClient(timeout=60, trust_env=False) as http:
        response = await http.post(f"{url}/v1/conversations/{conversation}/turns", json={"text": text})
    return response.json()["messages"][0]["text"]


def is_closed(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) != 0


async def start_dev(cli, *options):
    dev = await cli.start("dev", "--port", "0", *options)
    found = await dev.shows(r"Temporal: (\S+), .*\nServing desk at (\S+)")
    return dev, found[1], found[2]


async def test_edits_reach_new_conversations_and_a_broken_one_keeps_the_last_release(cli):
    cli.model.script = lambda asked: f"{asked.goal} {asked.last}"
    dev, temporal, url = await start_dev(cli)
    assert await say(url, "old", "a") == "first a"

    cli.write_agent({"playbooks/help.yaml": {"goal": "second"}})
    await dev.shows("Reloaded")
    assert await say(url, "new", "b") == "second b"
    assert await say(url, "old", "c") == "first c"

    cli.write_agent({"playbooks/help.yaml": {"goal": "third", "steps": "- Use ${TOOL: missing}."}})
    await dev.shows(r"(?s)playbooks/help.yaml:2: error.*missing.*Not reloaded")
    assert await say(url, "newer", "d") == "second d"

    second = await cli.run("demo", status=1)
    assert "Another Playcall command is using the data folder .playcall" in second.err
    assert running_temporal(cli.folder / "agent/.playcall")[0] == temporal

    assert await dev.ended(signal.SIGTERM) == 0
    assert is_closed(temporal)
    assert running_temporal(cli.folder / "agent/.playcall") is None


async def test_a_kill_leaves_no_server_and_loses_no_conversation(cli):
    dev, temporal, url = await start_dev(cli)
    await say(url, "kept", "remember me")
    await dev.ended(signal.SIGKILL)
    await eventually(lambda: is_closed(temporal))

    chat = await cli.run("chat", "--conversation", "kept", piped=b"back again\n")
    assert chat.out == "You said: back again\n"
    assert len(cli.model.asked) == 2
    assert "remember me" in cli.model.asked[1]


async def test_stacks_that_share_a_temporal_server_have_task_queues_of_their_own(cli, temporal_address):
    dev, temporal, url = await start_dev(cli, "--temporal", temporal_address, "--grpc-port", "0")
    assert not is_closed((await dev.shows(r"gRPC APIs: (\S+)"))[1])
    assert temporal == temporal_address
    assert "task queue playcall-" in dev.err
    assert await say(url, cli.folder.name, "hi") == "You said: hi"


async def test_a_taken_port_is_named_before_anything_starts(cli):
    with listen() as taken:
        port = taken.getsockname()[1]
        dev = await cli.run("dev", "--port", str(port), status=1)
    assert f"Port {port} is taken" in dev.err
    assert not (cli.folder / "agent/.playcall").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nowhere"], "nowhere does not exist"), (["--data", "agent.yaml"], "cannot be the data folder")],
)
async def test_bad_arguments_name_their_cause(cli, arguments, message):
    assert message in (await cli.run("dev", "--port", "0", *arguments, status=1)).err
