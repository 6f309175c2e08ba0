"""The commands, as a new user runs them with one provider's variables and nothing else."""

import re

import pytest

from tests.support.model import Says, call, finish
from tests.support.providers import REASONING, provider_server

RETURN = (
    call("run_returns"),
    call("getOrder", order_id="A-1001"),
    "Shall I refund it?",
    call("run_refund", order_id="A-1001"),
    call("createRefund", order_id="A-1001"),
    finish(),
    Says("Refunded.") + finish(),
    "Anything else?",
)


def use(cli, server, model=""):
    del cli.environ["OPENAI_BASE_URL"], cli.environ["OPENAI_API_KEY"]
    cli.environ |= server.environ | {"PLAYCALL_MODEL": model}


@pytest.mark.parametrize(
    "name", ["gemini", "vertex", "openai", "azure", "anthropic", "bedrock", "ollama", "openrouter", "mistral"]
)
async def test_the_demos_return_completes(cli, temporal_address, name):
    async with provider_server(name) as server:
        server.answers(*RETURN)
        use(cli, server, server.spec if name in ("bedrock", "ollama", "mistral") else "")
        demo = await cli.run("demo", "--temporal", temporal_address, piped=b"Return A-1001\nyes\n")
    assert demo.out == "Shall I refund it?\nRefunded.\nAnything else?\n"
    assert demo.err.endswith("The shop shows 1 refund.\n  R-1  A-1001  $39.00\n")
    assert f":{server.asked[0].model}, through" in demo.err
    assert "Warning" not in demo.err and REASONING not in demo.err
    assert len(server.asked) == len(RETURN) and (name == "mistral" or not server.refused)


@pytest.mark.parametrize("command", ["demo", "dev", "worker"])
async def test_a_bad_key_or_name_is_found_at_start_up(cli, temporal_address, command):
    async with provider_server("deepseek") as server:
        use(cli, server, "openai:deepseek-flsah")
        arguments = (command, "--temporal", temporal_address, *(("--port", "0") if command == "dev" else ()))
        assert "Did you mean `deepseek-flash`?" in (await cli.run(*arguments, status=1)).err
        cli.environ |= {"PLAYCALL_MODEL": server.spec, "OPENAI_API_KEY": "sk-wrong"}
        assert "Check the API key" in (await cli.run(*arguments, status=1)).err
    assert not server.asked


async def test_a_worker_does_not_pick_a_model_from_a_providers_list(cli):
    assert "never picks one itself" in (await cli.run("worker", "--model", "ollama", status=1)).err


async def test_a_playbooks_own_model_is_checked_at_start_up_too(cli, temporal_address):
    async with provider_server("ollama") as server:
        cli.environ |= server.environ
        cli.write_agent({"playbooks/help.yaml": {"model": "ollama:missing"}})
        dev = await cli.run("dev", "--temporal", temporal_address, "--port", "0", status=1)
    assert re.search(r"playbooks/help.yaml names the model ollama:missing.*ollama pull missing", dev.err)


async def test_doctor_passes_a_good_model_and_fails_a_bad_key(cli):
    async with provider_server("deepseek") as server:
        server.script = lambda asked: (
            call("finish", state="OK") if "Call finish now" in asked.last else "Glad to help."
        )
        use(cli, server, server.spec)
        doctor = await cli.run("doctor")
        assert re.findall(r"^  (\w+) +([^.]+)\.", doctor.out, re.MULTILINE) == [
            ("ok", "Key and name"),
            ("ok", "Prompts and functions"),
            ("ok", "An example with a call"),
            ("ok", "A call"),
            ("ok", "A call's result"),
            ("ok", "Streaming"),
            ("ok", "The whole prompt is read"),
            ("ok", "Adjustments"),
        ]
        assert f"Nothing failed. Model calls: {len(server.asked)}." in doctor.out
        assert server.asked[0].goal == "first"
        cli.environ["OPENAI_API_KEY"] = "sk-wrong"
        assert re.search(r"failed +Key and name.*Check the API key", (await cli.run("doctor", status=1)).out)
