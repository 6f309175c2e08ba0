"""The CPU time that one model call costs Playcall's process, for each provider, and the time to open a model.

    python -m benchmarks.model_calls [PROVIDER...] [--at-once N]

The prompt is the demo's `returns` playbook with all its examples, and the answer is 20 streamed words. The
providers are the tests' loopback servers, in another process.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import aclosing

import uvloop

from playcall.authoring.folder import build_release
from playcall.cli.demo_stack import AGENT
from playcall.core.model_messages import UserMessage
from playcall.models.choice import choose_model, open_model
from playcall.playbooks.prompt import render

NAMES = ["deepseek", "ollama", "openai", "azure", "anthropic", "gemini", "bedrock", "openrouter"]
CALLS = 200


async def serve(name):
    from tests.support.providers import provider_server

    async with provider_server(name) as server:
        server.script = lambda asked: "word " * 20
        print(json.dumps([server.spec, server.environ]), flush=True)
        await asyncio.to_thread(sys.stdin.read)


async def measure(name, at_once):
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    server = await asyncio.create_subprocess_exec(
        sys.executable, "-m", __spec__.name, name, "--serve", **pipes
    )
    spec, variables = json.loads(await server.stdout.readline())
    os.environ |= variables
    release = build_release(AGENT)
    prompt = render(release, "returns", range(7), [UserMessage(text="I want to return my kettle")])
    started = time.monotonic()
    async with aclosing(await open_model(choose_model(spec, variables), variables)) as model:
        opened = time.monotonic() - started

        async def calls(count):
            for _ in range(count):
                await model.complete(prompt, len)

        await calls(10)
        started = time.process_time()
        await asyncio.gather(*(calls(CALLS // at_once) for _ in range(at_once)))
        each = (time.process_time() - started) / CALLS
    print(f"{name:<12}{each * 1000:6.1f} ms a call{opened:6.1f} s to open")
    server.stdin.close()
    await server.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "names", nargs="*", metavar="PROVIDER", default=NAMES, help="`deepseek` is Chat Completions"
    )
    parser.add_argument("--at-once", type=int, default=1, choices=[1, 10, 50, 100, 200])
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        uvloop.run(serve(options.names[0]))
    elif len(options.names) == 1:
        uvloop.run(measure(options.names[0], options.at_once))
    else:  # A process each, so that every one pays for its own imports.
        for name in options.names:
            subprocess.run(
                [sys.executable, "-m", __spec__.name, name, f"--at-once={options.at_once}"], check=True
            )
