"""A scripted model, served over the wire as an OpenAI-compatible API."""

import asyncio
import inspect
import json
import re
from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route


@dataclass
class Says:
    text: str = ""
    calls: list = field(default_factory=list)

    def __add__(self, other):
        return Says(self.text + other.text, self.calls + other.calls)


def call(name, /, **arguments):
    """Add two for parallel calls, or add one to `Says(text)`."""
    return Says(calls=[(name, arguments)])


def finish(state="OK", summary="done", **outputs):
    return call("finish", state=state, summary=summary, **outputs)


class Asked:
    """One request to the model."""

    def __init__(self, body):
        self.body = body
        self.messages = body["messages"]
        self.system = self.messages[0]["content"]
        self.functions = {tool["function"]["name"]: tool["function"] for tool in body.get("tools", [])}
        found = re.search(r"^Goal: (.*)", self.system, re.MULTILINE)
        self.goal = found[1] if found else ""
        self.last = self.messages[-1]["content"] or ""
        self.after_call = self.messages[-1]["role"] == "tool"

    @property
    def result(self):
        """The last function result, as JSON where it is that."""
        try:
            return json.loads(self.last)
        except ValueError:
            return self.last

    @property
    def called(self):
        """The name of the function whose result came last, if one did."""
        if self.after_call:
            return next(m for m in reversed(self.messages) if m.get("tool_calls"))["tool_calls"][-1][
                "function"
            ]["name"]
        return None

    def __contains__(self, text):
        return text in json.dumps(self.messages, ensure_ascii=False)


class ScriptedModel:
    """`script` is a function of an `Asked`, sync or async. It gives text, a `Says` or a Starlette response."""

    def __init__(self):
        self.asked = []
        self.script = lambda asked: f"You said: {asked.last}"
        self.companion_asked = []
        self.companion = lambda asked: ""
        """The script for the companion's requests, which are kept apart."""
        self.hung_up = asyncio.Event()
        """Set when the engine closes a connection before the answer."""
        self.app = Starlette(routes=[Route("/v1/chat/completions", self._complete, methods=["POST"])])

    def answers(self, *answers):
        """Give these answers in order."""
        remaining = list(answers)
        self.script = lambda asked: remaining.pop(0)

    async def _complete(self, request):
        try:
            asked = Asked(await request.json())
        except ClientDisconnect:
            return Response()
        helping = asked.system.startswith("You assist a human support agent")
        (self.companion_asked if helping else self.asked).append(asked)
        answer = (self.companion if helping else self.script)(asked)
        if inspect.isawaitable(answer):
            answering, leaving = asyncio.ensure_future(answer), asyncio.ensure_future(request.receive())
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
            leaving.cancel()
            if answering.cancel():
                self.hung_up.set()
                return Response()
            answer = answering.result()
        if isinstance(answer, Response):
            return answer
        says = Says(answer) if isinstance(answer, str) else answer
        return Response("".join(chunks(says, len(self.asked))), media_type="text/event-stream")


def chunks(says, number=0):
    """The server-sent events of an answer. Leave out the last ones for a stream that breaks off."""

    def event(delta, reason=None):
        return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta, 'finish_reason': reason}]})}\n\n"

    events = [event({"content": piece}) for piece in re.findall(r"\S+\s*|\s+", says.text)]
    for index, (name, arguments) in enumerate(says.calls):
        function = {
            "name": name,
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        }
        events.append(
            event({"tool_calls": [{"index": index, "id": f"call_{number}_{index}", "function": function}]})
        )
    usage = {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
    return [
        *events,
        event({}, "tool_calls" if says.calls else "stop"),
        f"data: {json.dumps(usage)}\n\n",
        "data: [DONE]\n\n",
    ]


def streamed(events):
    """A response made of an async iterator of events, for answers that come slowly."""
    return StreamingResponse(events, media_type="text/event-stream")
