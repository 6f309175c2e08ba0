"""The model and the shop API, as one loopback server that keeps no state. Argument: the model's delay in seconds.

It speaks Chat Completions, streamed or not, and Gemini's generateContent. It parses only a prompt's last
message, so that a long conversation costs it almost nothing.
"""

import asyncio
import itertools
import re
import sys
from collections import Counter
from typing import Any

import httptools
import msgspec
import uvloop

from benchmarks.speed.work import STATUS, answer, reference

_encode = msgspec.json.Encoder().encode
_ORDER = re.compile(rb"A-\d+")
_RESULT = re.compile(rb"(shipped|refunded).*(R[0-9a-f]{8})|(R[0-9a-f]{8}).*(shipped|refunded)")
_PLAYBOOK = re.compile(rb'"(run_\w+)"')
_USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
_JSON, _EVENTS = b"application/json", b"text/event-stream"
_numbers = itertools.count()
_counts: Counter[str] = Counter()


class Prompt(msgspec.Struct):
    messages: list[msgspec.Raw] = []
    contents: list[msgspec.Raw] = []
    tools: msgspec.Raw = msgspec.Raw()
    stream: bool | None = False


_decode = msgspec.json.Decoder(Prompt).decode


def decide(prompt: Prompt) -> str | tuple[str, dict[str, str]]:
    """Text, or a function and its arguments."""
    messages, tools = prompt.messages or prompt.contents, bytes(prompt.tools)
    if not tools:
        _counts["summaries"] += 1
        return "The customer asked about many orders, and was told how each stands."
    _counts["model"] += 1
    last = bytes(messages[-1])
    if not (found := _ORDER.search(last)):
        return f"No order is named in {last.decode()}"
    order = found[0].decode()
    if result := _RESULT.search(last):
        return answer(
            order, (result[1] or result[4]).decode(), (result[2] or result[3]).decode(), len(messages)
        )
    if playbook := _PLAYBOOK.search(tools):
        return playbook[1].decode(), {"summary": msgspec.json.decode(last)["content"]}
    return "refund_order" if b"Please refund" in last else "get_order", {"order_id": order}


def chat_completion(prompt: Prompt) -> tuple[bytes, bytes]:
    said, number = decide(prompt), next(_numbers)
    head = {"id": f"chat_{number}", "created": 1_800_000_000, "model": "stub"}
    deltas: list[dict[str, Any]]
    if isinstance(said, str):
        reason, message = "stop", {"role": "assistant", "content": said}
        deltas = [{"content": word} for word in re.findall(r"\S+\s*", said)]
    else:
        function = {"name": said[0], "arguments": _encode(said[1]).decode()}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        reason, message = "tool_calls", {"role": "assistant", "content": None, "tool_calls": [call]}
        deltas = [{"tool_calls": [call | {"index": 0}]}]
    if not prompt.stream:
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return _JSON, _encode(head | {"object": "chat.completion", "choices": [choice], "usage": _USAGE})
    head["object"] = "chat.completion.chunk"
    chunks = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": _USAGE})
    return _EVENTS, b"".join(b"data: %s\n\n" % _encode(chunk) for chunk in chunks) + b"data: [DONE]\n\n"


def generate_content(prompt: Prompt) -> tuple[bytes, bytes]:
    said = decide(prompt)
    part = {"text": said} if isinstance(said, str) else {"functionCall": {"name": said[0], "args": said[1]}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    return _JSON, _encode({"candidates": [candidate], "usageMetadata": usage})


def shop(work: str, order: str) -> tuple[bytes, bytes]:
    _counts[work] += 1
    status = STATUS[work]
    return _JSON, _encode({"order": order, "status": status, "reference": reference(order, status)})


class Connection(asyncio.Protocol):
    def __init__(self, delay: float) -> None:
        self._delay, self._parser = delay, httptools.HttpRequestParser(self)

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_begin(self) -> None:
        self._path, self._body = "", bytearray()

    def on_url(self, url: bytes) -> None:
        self._path += url.decode()

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        path = self._path
        if path.startswith("/orders/"):
            self._respond(*shop("read", path.removeprefix("/orders/")))
        elif path == "/refunds":
            self._respond(*shop("write", msgspec.json.decode(self._body)["order_id"]))
        elif path.endswith("/models"):
            self._respond(_JSON, _encode({"object": "list", "data": [{"id": "stub", "object": "model"}]}))
        elif path == "/counts":
            self._respond(_JSON, _encode(_counts))
        else:
            complete = generate_content if path.endswith(":generateContent") else chat_completion
            response = complete(_decode(self._body))
            if self._delay:
                asyncio.get_running_loop().call_later(self._delay, self._respond, *response)
            else:
                self._respond(*response)

    def _respond(self, kind: bytes, body: bytes) -> None:
        if not self._transport.is_closing():
            head = b"HTTP/1.1 200 OK\r\ncontent-type: %s\r\ncontent-length: %d\r\n\r\n" % (kind, len(body))
            self._transport.write(head + body)


async def main(delay: float) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(delay), "127.0.0.1", 0, backlog=4096)
    print(f'"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"', flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(main(float(sys.argv[1])))
