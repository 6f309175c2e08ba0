"""Shows a turn while it runs: the playbooks and tools that it passes through, and the words as they come."""

import time
from collections.abc import AsyncIterator

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner

from playcall.cli.screen import aside, note, plain
from playcall.engine.records.requests import Reply
from playcall.store.live import LiveEvent


class TurnProgress:
    """The streamed text is a draft that is cleared at the end, since only the reply is the record."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._drafts = [""]
        self._playbook = self._doing = ""
        self._spinner = Spinner("dots")

    async def follow(self, events: AsyncIterator[LiveEvent | Reply]) -> Reply:
        with Live(self, console=aside, transient=True, refresh_per_second=12, redirect_stdout=False):
            async for event in events:
                if isinstance(event, Reply):
                    reply = event
                else:
                    self._take(event)
        return reply

    def _take(self, event: LiveEvent) -> None:
        data = event.data
        match event.type:
            case "thinking":
                self._drafts.append("")
                self._doing = "thinking" if data["attempt"] == 1 else f"thinking, attempt {data['attempt']}"
                if data["playbook"] != self._playbook:
                    self._playbook = data["playbook"]
                    note(f"  playbook {self._playbook}")
            case "token":
                self._drafts[-1] += data["text"]
            case "discard":
                self._drafts[-1] = ""
            case "tool":
                self._doing = f"{data['tool']}.{data['action']}"
            case "tool_done":
                note(f"  tool {data['tool']}.{data['action']}: {data['status']}")

    def __rich__(self) -> RenderableType:
        self._spinner.update(text=plain(f"{self._doing} {time.monotonic() - self._started:.0f} s", "dim"))
        return Group(*(plain(f"bot> {draft}") for draft in self._drafts if draft.strip()), self._spinner)
