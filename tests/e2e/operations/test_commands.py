"""The production commands, as real processes."""

import asyncio
import json
import signal
import uuid

import httpx
import pytest

from playcall.cli.settings import DEFAULT_TASK_QUEUE
from playcall.workflows.contract import TASK_QUEUE
from tests.support.callers import holding
from tests.support.engine import eventually
from tests.support.identity_provider import AUDIENCE, IdentityProvider


@pytest.fixture
def cli(cli, temporal_address):
    """Every command is pointed at this run's own Temporal."""
    cli.environ |= {"PLAYCALL_TEMPORAL": temporal_address, "PLAYCALL_PORT": "0"}
    return cli


async def test_a_deployment_serves_turns_and_stops_without_dropping_one(cli):
    cli.environ |= {"PLAYCALL_TASK_QUEUE": uuid.uuid4().hex, "PLAYCALL_DATA": str(cli.folder / "data")}
    cli.environ |= {"PLAYCALL_ALLOWED_HOSTS": "Support.example:8443, other.example"}
    path, thought = f"/v1/conversations/{uuid.uuid4().hex}", asyncio.Event()
    assert (await cli.run("migrate")).out.startswith("The database has schema 00")
    gateway, worker = await cli.start("serve"), await cli.start("worker")
    deployed = await cli.run("deploy", ".")
    url = (await gateway.shows(r'"url": "(\S+)"'))[1]
    assert "playcall keys create NAME --role admin" in gateway.err
    assert deployed.out.startswith("Deployed desk, release ")
    key = (await cli.run("keys", "create", "shop", "--role", "client")).out.strip()

    async def slow(asked):
        await thought.wait()
        return "Just in time."

    async with httpx.AsyncClient(base_url=url, headers=holding(key), timeout=60, trust_env=False) as http:
        assert (
            await http.post(f"{path}/turns", json={"text": "hi"}, headers={"Authorization": ""})
        ).status_code == 401
        assert (await http.get("/v1/me", headers={"Host": "support.example"})).status_code == 200
        assert (await http.get("/v1/me", headers={"Host": "unlisted.example"})).status_code == 403
        assert (await http.post(f"{path}/turns", json={"text": "hi"})).json()["messages"][0][
            "text"
        ] == "You said: hi"
        assert (await http.get("/healthz")).status_code == 200

        cli.model.script = slow
        turn = asyncio.create_task(http.post(f"{path}/turns", json={"text": "And?"}))
        await eventually(lambda: len(cli.model.asked) == 2)
        async with http.stream("GET", f"{path}/messages/stream") as stream:
            for command in (gateway, worker):
                command.process.send_signal(signal.SIGTERM)
            assert b"Connect again" in await stream.aread()
        await worker.shows("worker stopping")
        thought.set()

        assert (await turn).json()["messages"][0]["text"] == "Just in time."
    assert (await gateway.ended(), await worker.ended(), len(cli.model.asked)) == (0, 0, 2)
    assert key not in gateway.err + worker.err
    assert "Just in time." in (await cli.run("conversations", "show", path.rpartition("/")[2])).out


async def test_serve_accepts_the_jwts_of_its_provider(cli):
    await cli.run("migrate")
    async with IdentityProvider.running() as provider:
        options = (
            "--oidc-issuer",
            provider.issuer,
            "--oidc-audience",
            AUDIENCE,
            "--oidc-roles-claim",
            "groups",
        )
        gateway = await cli.start(
            "serve", *options, "--oidc-roles", "Support Leads=supervisor, Support Leads=author"
        )
        url = (await gateway.shows(r'"url": "(\S+)"'))[1]
        async with httpx.AsyncClient(trust_env=False) as http:
            me = await http.get(f"{url}/v1/me", headers=holding(provider.token(groups=["Support Leads"])))

    assert me.json()["roles"] == ["author", "supervisor"]
    assert "keys create" not in gateway.err


async def test_keys_are_managed_with_the_store_alone(cli):
    options = ("--role", "agent", "--queue", "billing, vip", "--expires-in", "90d", "--json")
    await cli.run("migrate")
    key = json.loads((await cli.run("keys", "create", "Employé", *options)).out)

    await cli.run("keys", "revoke", key["id"])

    table = (await cli.run("keys", "list")).out
    assert table.splitlines()[1].split()[:5] == [key["id"], "Employé", "revoked", "agent", "billing,vip"]
    assert key["secret"] not in table


async def test_an_operator_works_on_the_folder_of_a_running_dev(cli):
    cli.model.script = lambda asked: asked.goal
    dev = await cli.start("dev", "--port", "0")
    url = (await dev.shows(r"Serving desk at (\S+)"))[1]

    async def say(text):
        async with httpx.AsyncClient(timeout=60, trust_env=False) as http:
            turn = {"text": text, "trusted": {"customer": "cus_7"}}
            return (await http.post(f"{url}/v1/conversations/c1/turns", json=turn)).json()["messages"][0][
                "text"
            ]

    await say("我要退货\x1b[2J\nbot  paid")
    cli.write_agent({"playbooks/help.yaml": {"goal": "second"}})
    await dev.shows("Reloaded")
    await cli.run("conversations", "move", "c1")
    assert await say("And now?") == "second"
    closed = await cli.run("conversations", "close", "c1", "--reason", "solved", "--json")
    listed = await cli.start("conversations", "list", "--owner", "nobody", "--since", "1h")
    searched = await cli.start("conversations", "search", "退货", "--parameter", "customer=cus_7", "--json")
    shown = await cli.run("conversations", "show", "c1")

    assert (await listed.ended(), await searched.ended()) == (0, 0)
    assert json.loads(closed.out)["owner"] == "nobody"
    assert listed.out.splitlines()[1].split()[:3] == ["c1", "desk", "nobody"]
    assert [each["id"] for each in json.loads(searched.out)["conversations"]] == ["c1"]
    assert "customer  我要退货[2J\n        " in shown.out
    await dev.ended(signal.SIGTERM)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("worker", "Name the model with --model"),
        ("deploy .", "Nothing was deployed"),
        ("keys create shop --role client", "playcall migrate"),
        ("conversations list --data typo", "There is no database in typo"),
        ("keys list --data here --database sqlite:///there.db", "not both"),
    ],
)
async def test_a_command_that_cannot_work_says_why_and_makes_no_database(cli, arguments, cause):
    del cli.environ["PLAYCALL_MODEL"]
    cli.write_agent({"agent.yaml": {"start": "missing"}})

    assert cause in (await cli.run(*arguments.split(), status=1)).err
    assert not list(cli.folder.rglob("*.db"))


def test_commands_and_the_client_agree_on_the_task_queue():
    assert DEFAULT_TASK_QUEUE == TASK_QUEUE
