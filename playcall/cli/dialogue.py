"""A chat in the terminal: one conversation after another, until the input ends."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from playcall.cli import keyboard
from playcall.cli.progress import TurnProgress
from playcall.cli.screen import note, show_reply
from playcall.cli.stack import GRACE_SECONDS, Stack
from playcall.core.errors import BadInput, NotFound, PlaycallError
from playcall.core.journal import EventKind
from playcall.core.messages import Message, as_plain_text
from playcall.engine.events import Escalated
from playcall.engine.records.requests import ClientResult, Event, Reply
from playcall.gateway.chat import TurnOptions
from playcall.gateway.service import new_id
from playcall.store.journal import journal
from playcall.store.journal.conversations import Conversation

_EVENT = re.compile(r"/event\s+(\S+)(?:\s+(.+))?")


class Dialogue:
    def __init__(
        self,
        stack: Stack,
        *,
        opening: TurnOptions | None = None,
        after_reply: Callable[[], None] = lambda: None,
    ) -> None:
        """The first turn of each conversation carries `opening`."""
        self._stack, self._playcall = stack, stack.playcall
        self._opening, self._after_reply = opening or {}, after_reply
        self._own_turns: set[str] = set()
        self._following: asyncio.Task[None] | None = None
        self._begin()

    async def run(self, conversation: str | None = None) -> None:
        """Raises at the end if a line was refused, so that a script can tell."""
        refused = 0
        try:
            if conversation:
                await self._resume(conversation)
            async for line in keyboard.lines():
                match line.strip():
                    case "":
                        pass
                    case "/quit" | "/exit":
                        break
                    case "/new":
                        self._begin()
                    case text:
                        try:
                            await self._send(text)
                        except PlaycallError as error:
                            refused += 1
                            note(f"Error: {error}", "red")
        finally:
            self._stop_following()
        if refused:
            raise BadInput(f"{refused} of the lines got no reply.")

    def _begin(self) -> None:
        self._stop_following()
        self._id, self._named = new_id()[:12], False
        self._opened = self._with_people = False
        self._cursor, self._open_call = 0, ""

    def _stop_following(self) -> None:
        if self._following:
            self._following.cancel()
        self._following = None

    async def _resume(self, conversation: str) -> None:
        self._id, self._named = conversation, True
        with suppress(NotFound):
            found = await self._playcall.conversation(conversation)
            while page := await self._playcall.messages(conversation, after=self._cursor):
                self._cursor = page[-1].cursor
                for message in page:
                    note(f"{'you' if message.by == 'customer' else message.by}> {as_plain_text(message)}")
            self._following = asyncio.create_task(self._show_unasked())
            await self._report_status(found)

    async def _send(self, text: str) -> None:
        if self._following and self._following.done():
            note("The conversation has ended in the meantime. This starts a new one.")
            self._begin()
        options: TurnOptions = {} if self._opened else self._opening.copy()
        options["id"] = turn = new_id()
        self._own_turns.add(turn)
        if not self._opened:
            note(f"  conversation {self._id}")
        if event := _EVENT.fullmatch(text):
            options["event"], text = Event(name=event[1], data=event[2] and _json_or_text(event[2])), ""
        elif self._open_call:
            options["tool_result"], text = ClientResult(id=self._open_call, output=_json_or_text(text)), ""
            self._open_call = ""
        try:
            reply = await TurnProgress().follow(self._playcall.stream(self._id, text, **options))
        except asyncio.CancelledError:
            await self._abandon()
            raise
        self._opened = True
        self._after_reply()
        for message in reply.messages:
            _show(message)
        self._following = self._following or asyncio.create_task(self._show_unasked())
        await self._report_status(reply)

    async def _abandon(self) -> None:
        """An accepted turn would go on at the next start, unseen, unless its conversation is closed."""
        if not self._named:
            with suppress(PlaycallError, TimeoutError):
                async with asyncio.timeout(GRACE_SECONDS):
                    await self._playcall.operations.close(self._id, "interrupted")

    async def _report_status(self, reply: Reply | Conversation) -> None:
        """Print the conversation's status, unless it is simply waiting for the next line."""
        with_people = reply.owner in ("queue", "person")
        status = partial(note, style="yellow")
        if call := reply.tool_call:
            self._open_call = call.id
            arguments = json.dumps(call.input, ensure_ascii=False)
            status(f"The client is to run {call.action} with {arguments}. The next line is its result.")
        elif reply.owner == "nobody":
            status(f"The conversation has ended ({reply.state}). The next line starts a new one.")
            self._begin()
        elif with_people and not self._with_people:
            status(f"{reply.state}: {await self._why_escalated()}")
            status("The conversation now waits for a person, and the bot is silent. /new starts another.")
        self._with_people = with_people

    async def _why_escalated(self) -> str:
        await self._playcall.conversation(self._id)  # Waits for the turn's events to be stored.
        found = await self._stack.store.read(
            journal.entries, self._id, kinds=[EventKind.ESCALATED], limit=1, newest_first=True
        )
        reasons = (body.reason or body.summary for body in (entry.read(Escalated) for entry in found))
        return next(reasons, "") or "the playbook gave no reason."

    async def _show_unasked(self) -> None:
        """Follow-ups, reminders and what a person writes, until the conversation ends."""
        async for page in self._playcall.follow(self._id, after=self._cursor):
            for message in page:
                if message.by != "customer" and message.turn not in self._own_turns:
                    from prompt_toolkit.application import in_terminal

                    async with in_terminal():
                        self._after_reply()
                        _show(message)


def _show(message: Message) -> None:
    payload = "" if message.payload is None else json.dumps(message.payload, ensure_ascii=False)
    for text in filter(None, (as_plain_text(message), payload)):
        show_reply("person" if message.by == "person" else "bot", text)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
