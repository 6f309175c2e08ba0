"""Runs `playcall` as a real process, with a scripted model behind a socket."""

import asyncio
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from playcall.cli.serving import address_of, listen, serving
from tests.support.engine import eventually, write_agent
from tests.support.model import ScriptedModel

PLAYCALL = str(Path(sys.executable).with_name("playcall"))
THEIR_OWN = (
    "PLAYCALL_",
    "GEMINI_",
    "GOOGLE_",
    "OPENAI_",
    "OPENROUTER_",
    "ANTHROPIC_",
    "AZURE_",
    "AWS_",
    "OLLAMA_",
)
"""Variables of whoever runs the tests, which would send a command to a real provider."""
AGENT = {"agent.yaml": {"name": "desk", "start": "help"}, "playbooks/help.yaml": {"goal": "first"}}


class Command:
    """Its output goes to files, so that it can be read at any time."""

    def __init__(self, process, out, err):
        self.process, self._out, self._err = process, out, err

    @property
    def out(self):
        return self._out.read_text("utf-8")

    @property
    def err(self):
        return self._err.read_text("utf-8")

    async def shows(self, pattern):
        def found():
            ended = self.process.returncode is not None
            match = re.search(pattern, self.out + self.err)
            assert match or not ended, self.err
            return match

        return await eventually(found, 60)

    async def ended(self, number=None):
        if number:
            self.process.send_signal(number)
        status = await asyncio.wait_for(self.process.wait(), 60)
        assert "Traceback" not in self.err, self.err
        return status


class Cli:
    def __init__(self, folder, model, url):
        self.folder, self.model, self.started = folder, model, []
        self.environ = {
            name: value for name, value in os.environ.items() if not name.startswith(THEIR_OWN)
        } | {
            "PLAYCALL_MODEL": "openai:scripted",
            "PLAYCALL_EMBEDDINGS": "none",
            "OPENAI_BASE_URL": url,
            "OPENAI_API_KEY": "none",
            "TERM": "xterm",
        }
        self.write_agent()

    def write_agent(self, changes=None):
        """The agent is the working folder, so the default data folder lies inside it."""
        write_agent(self.folder / "agent", changes, AGENT)

    async def start(self, *arguments, **streams):
        out, err = (self.folder / f"{name}{len(self.started)}" for name in ("out", "err"))
        with out.open("wb") as stdout, err.open("wb") as stderr:
            process = await asyncio.create_subprocess_exec(
                PLAYCALL,
                *arguments,
                **{"stdin": asyncio.subprocess.PIPE, "stdout": stdout, "stderr": stderr} | streams,
                cwd=self.folder / "agent",
                env=self.environ,
                start_new_session=True,
                # A shell's background job ignores Ctrl-C, and passes that on.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self.started.append(process)
        return Command(process, out, err)

    async def run(self, *arguments, piped=b"", status=0):
        command = await self.start(*arguments)
        await command.process.communicate(piped)
        assert await command.ended() == status, command.err
        return command


@pytest.fixture
async def cli(tmp_path):
    model, listener = ScriptedModel(), listen()
    cli = Cli(tmp_path, model, f"http://{address_of(listener)}/v1")
    async with serving(model.app, listener):
        yield cli
        for process in cli.started:
            if process.returncode is None:
                process.kill()
                await process.wait()
