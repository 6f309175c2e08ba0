"""The demo's return and `playcall doctor`, through a real model server that this script starts on loopback.

    python benchmarks/real_servers.py ollama MODEL.gguf [--ollama PROGRAM] [--api openai]
    python benchmarks/real_servers.py llama.cpp MODEL.gguf [--thinking low] [--raw-reasoning]

MODEL.gguf is SmolLM2 or SmolLM3; `--convert CHECKPOINT` makes it from a folder of safetensors first. Neither
model's own chat template shows tool calls, so the servers get one that does, unless `--own-template` is given.
It fails unless the order is refunded once, after the customer agrees, and no reasoning is shown to the customer.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

import playcall.models.providers as providers
from playcall.cli.demo_stack import AGENT, running_demo
from playcall.cli.options import StackOptions
from playcall.cli.running import run
from playcall.cli.serving import address_of, listen
from playcall.engine.records.requests import Reply
from playcall.models.attempt import Attempt

LINES = ("I want to return my kettle", "A-1001", *["Yes please"] * 3)
"""The customer agrees until the refund comes."""
REASONING = re.compile(r"think>|let's see|the (user|playbook)\b", re.IGNORECASE)
"""The tags, and the words with which SmolLM3's thoughts begin."""
CHATML = Path(providers.__file__).with_name("chatml.jinja").read_text()
SMOLLM3 = Path(__file__).with_name("smollm3.jinja").read_text()
OLLAMA_TEMPLATE = """\
<|im_start|>system
{{ if .Tools }}Functions:
{{ range .Tools }}{{ .Function }}
{{ end }}Call a function like this:
<tool_call>
{"name": "function_name", "arguments": {"argument": "value"}}
</tool_call>

{{ end }}{{ .System }}<|im_end|>
{{ range .Messages }}{{ if eq .Role "user" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ else if eq .Role "tool" }}<|im_start|>user
<tool_response>
{{ .Content }}
</tool_response><|im_end|>
{{ else if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""


def serve_llama_cpp(options, port):
    """llama.cpp's own server, from the xllamacpp wheel, with its defaults but for the window and the template."""
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.hostnames, params.port = str(options.weights), ["127.0.0.1"], port
    params.n_ctx, params.n_parallel, params.use_jinja = 8192, 1, True
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = os.cpu_count()
    if not options.own_template:
        with options.weights.open("rb") as file:
            params.chat_template = SMOLLM3 if b"smollm3" in file.read(200) else CHATML
    if options.raw_reasoning:
        params.reasoning_format = xllamacpp.common_reasoning_format.COMMON_REASONING_FORMAT_NONE
    server = xllamacpp.Server(params)
    sys.stdin.read()
    del server


@contextmanager
def model_server(options, folder):
    """Gives `--model` and the variables for it."""
    with listen() as listener:
        address = address_of(listener)
    url, ollama = f"http://{address}", options.server == "ollama"
    variables = {
        "OLLAMA_HOST": address,
        "OLLAMA_MODELS": str(folder),
        "OLLAMA_NO_CLOUD": "1",
        "HOME": str(folder),
    }
    environ = os.environ | variables | {"GOMP_SPINCOUNT": "3000"}
    command = (
        [options.ollama, "serve"] if ollama else [sys.executable, *sys.argv, "--serve", address.split(":")[1]]
    )
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(command, env=environ, stdin=subprocess.PIPE, stdout=log, stderr=log) as process,
    ):
        try:
            while not is_up(url + ("/api/version" if ollama else "/health")):
                assert process.poll() is None, (folder / "server.log").read_text()
                time.sleep(0.2)
            if ollama:
                template = "" if options.own_template else f'TEMPLATE """{OLLAMA_TEMPLATE}"""'
                (folder / "Modelfile").write_text(f"FROM {options.weights.resolve()}\n{template}\n")
                create = [options.ollama, "create", "smol", "-f", folder / "Modelfile"]
                subprocess.run(create, env=environ, check=True, stdout=log, stderr=log)
            if ollama and options.api == "ollama":
                yield "ollama:smol", {"OLLAMA_HOST": address}
            else:
                yield "openai:smol", {"OPENAI_BASE_URL": f"{url}/v1"}
        finally:
            process.terminate()


def is_up(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


async def return_a_kettle(spec, agent, data):
    answers, answer_of = [], Attempt.answer

    def watched(attempt, spoken, *more):
        answer = answer_of(attempt, spoken, *more)
        answers.append((answer, "apart" if attempt.reasoned else "in text" if spoken.reasoned else ""))
        return answer

    Attempt.answer = watched
    async with running_demo(StackOptions(spec, 0, data, None), agent) as (stack, shop, _):
        for turn, text in enumerate(LINES, 1):
            started, streamed, before = time.monotonic(), [], len(answers)
            async for event in stack.playcall.stream("kettle", text):
                if isinstance(event, Reply):
                    said = " ".join(message.text for message in event.messages)
                elif event.type == "thinking":
                    streamed.append("")
                elif event.type == "token":
                    streamed[-1] += event.data["text"]
            print(f"> {text}")
            for shown, (answer, reasoning) in zip(streamed, answers[before:], strict=True):
                made = " ".join(call.name + " (as text)" * call.as_text for call in answer.message.calls)
                print(f"    {answer.usage.output} tokens; reasoning: {reasoning or 'none'}; {made or 'text'}")
                assert not REASONING.search(shown), f"Reasoning was streamed: {shown}"
            print(f"< {said}  ({time.monotonic() - started:.0f} s)", flush=True)
            assert not REASONING.search(said), "The reply holds reasoning."
            if refunds := [refund["order_id"] for refund in shop.refunds()]:
                assert turn > 2, "It refunded before the customer agreed."
                break
    assert refunds == ["A-1001"], f"It refunded {refunds or 'nothing'}."
    reasoned = sum(bool(reasoning) for _, reasoning in answers)
    print(
        f"Completed in {turn} turns and {len(answers)} calls. {reasoned} had reasoning, and none was shown."
    )


def main(options, folder):
    if options.convert:
        from playcall.models.convert import convert

        convert(options.convert, options.weights, "Q8_0")
        sys.argv = [word for word in sys.argv if word not in ("--convert", str(options.convert))]
    agent = shutil.copytree(AGENT, folder / "agent")
    with (agent / "agent.yaml").open("a") as file:
        file.write(f"  thinking: {options.thinking}\n")
    with model_server(options, folder) as (spec, variables):
        os.environ |= variables
        if options.only != "return":
            subprocess.run([sys.executable, "-m", "playcall", "doctor", agent, "--model", spec], check=False)
        return options.only != "doctor" and run(return_a_kettle(spec, agent, folder / "data"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("server", choices=["ollama", "llama.cpp"])
    parser.add_argument("weights", type=Path, metavar="MODEL.gguf")
    parser.add_argument("--convert", type=Path, metavar="CHECKPOINT")
    parser.add_argument("--ollama", default="ollama", metavar="PROGRAM")
    parser.add_argument(
        "--api", choices=["ollama", "openai"], default="ollama", help="which of Ollama's two APIs"
    )
    parser.add_argument("--thinking", default="none", help="the agent's thinking level")
    parser.add_argument("--raw-reasoning", action="store_true", help="llama.cpp leaves reasoning in the text")
    parser.add_argument("--own-template", action="store_true")
    parser.add_argument("--only", choices=["doctor", "return"])
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve_llama_cpp(arguments, arguments.serve)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            raise SystemExit(main(arguments, Path(scratch)) or 0)
