"""The calls of the preview page. Each carries the preview's state, which only the browser keeps."""

import time
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import Depends, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from playcall.console.web import Body, Caller, answer, call_router, setup_of
from playcall.core.errors import PlaycallError
from playcall.engine.records.requests import ClientResult, Event, Turn
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.service import new_id
from playcall.gateway.studio.preview import Decision, Move, Previews

calls = call_router(Permission.AUTHOR)


async def _previews(request: Request, playcall: Caller) -> Previews:
    return playcall.studio(Previews, setup_of(request).folder)


Previewing = Annotated[Previews, Depends(_previews)]


class PreviewStep(Body):
    state: str | None = None
    do: Literal["say", "event", "result", "send", "pretend", "wait"] = "say"
    text: str = ""
    """What the customer says, or the event's name."""
    data: Any = None
    """Of the event, the function's result or the pretended write."""
    error: str = ""
    language: str = ""
    playbook: str = ""
    parameters: dict[str, Any] = {}
    trusted: dict[str, Any] = {}

    def move(self) -> Move:
        if self.do == "wait":
            return "wait"
        if self.do in ("send", "pretend"):
            return Decision(send=self.do == "send", output=self.data, error=self.error)
        return Turn(
            id=new_id(),
            text=self.text if self.do == "say" else "",
            event=Event(name=self.text, data=self.data) if self.do == "event" else None,
            tool_result=ClientResult(output=self.data, error=self.error) if self.do == "result" else None,
            language=self.language.strip().replace("_", "-"),
            playbook=self.playbook,
            parameters=self.parameters,
            trusted=self.trusted,
            sent_at=round(time.time(), 3),
        )


class PromptRequest(Body):
    state: str
    index: int


class FileRequest(Body):
    state: str
    kind: Literal["example", "test"]
    name: str
    invocation: int | None = None


@calls.post("/preview/steps", response_class=EventSourceResponse)
async def play(previews: Previewing, step: PreviewStep) -> AsyncIterator[ServerSentEvent]:
    try:
        async for event in previews.play(step.state, step.move()):
            yield ServerSentEvent(event=event.type, data=event.data)
    except PlaycallError as error:
        yield ServerSentEvent(event="error", data={"error": {"message": str(error)}})


@calls.post("/preview/prompt")
async def show_prompt(previews: Previewing, asked: PromptRequest) -> Response:
    prompt, verdicts = await previews.prompt(asked.state, asked.index)
    return answer({"prompt": prompt, "examples": [verdict._asdict() for verdict in verdicts]})


@calls.post("/preview/file")
async def draft_file(previews: Previewing, asked: FileRequest) -> Response:
    return answer(await previews.as_file(**dict(asked)))
