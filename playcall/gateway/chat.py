"""A customer's side of a conversation: sending turns and reading messages."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import nullcontext, suppress
from typing import Any, TypedDict, Unpack

from msgspec.structs import replace

from playcall.audit.reads import note_transcript_read
from playcall.core.errors import BadInput, Conflict
from playcall.core.logs import log
from playcall.engine.records.requests import CUSTOMERS_OWN, ClientResult, Event, Reply, Turn
from playcall.engine.records.state import Start
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.service import Service, check_id, new_id
from playcall.gateway.validation import MAX_EVENT_BYTES, validate_json, validate_parameters, validate_shape
from playcall.store import vault
from playcall.store.journal import conversations
from playcall.store.journal.conversations import Conversation, TranscriptMessage
from playcall.store.journal.journal import Known
from playcall.store.live import LiveEvent
from playcall.store.releases import start_of

PAGE = 1000
_RECHECK = 2
"""Seconds after which a follower reads the store unprompted, since live events can be lost."""
_VOUCHED = ("trusted", "secrets", "event", "tool_result", "agent", "playbook", "follows")
"""A playbook relies on these, so a customer cannot send them."""
_FOR_CUSTOMERS = ("token", "discard", "thinking")


class TurnOptions(TypedDict, total=False):
    id: str | None
    """Sending an id again gives the same reply. Left out, one is made up."""
    event: Event | None
    tool_result: ClientResult | None
    language: str
    parameters: Mapping[str, Any]
    trusted: Mapping[str, Any]
    """Parameters that the client application vouches for, such as who the customer is."""
    secrets: Mapping[str, str]
    """The customer's credentials, for tools. They are kept out of histories, the journal and prompts."""
    agent: str | None
    """Which agent a new conversation is with. Left out, the one last deployed."""
    playbook: str
    """Carry on in this playbook if it is the active one; otherwise drop those that are open and start it."""
    follows: str
    """The earlier conversation that a new one carries on from."""


class Chat(Service):
    async def send(self, conversation: str, text: str = "", **options: Unpack[TurnOptions]) -> Reply:
        """Send one turn, starting the conversation if need be, and wait for its reply."""
        turn, secrets = self._turn(conversation, text, options), options.get("secrets")
        backend, started = self._backend, time.monotonic()

        async def prepare(known: Known | None) -> Start | None:
            agent = options.get("agent") or self.principal.agent
            release = await backend.releases.of(known.release if known else None, agent)
            if turn.playbook and turn.playbook not in release.playbooks:
                raise BadInput(f"The agent has no playbook named {turn.playbook}.")
            if turn.parameters or turn.trusted:
                self.principal.require_settable(conversation, turn.parameters, release.agent.parameters)
                validate_parameters(turn, release)
            if secrets:
                await self._store.write(vault.put_secrets, conversation, secrets)
            return None if known else start_of(conversation, release, options.get("follows", ""))

        monitor = backend.monitor
        with monitor.turn(self.principal, conversation, turn.id) if monitor else nullcontext():
            reply = await backend.dispatcher.turn(conversation, turn, prepare)
        seconds = round(time.monotonic() - started, 3)
        fields = {
            "conversation": conversation,
            "turn": turn.id,
            "state": reply.state.value,
            "seconds": seconds,
        }
        asyncio.get_running_loop().call_soon(lambda: log.info("turn answered", **fields))  # After the reply.
        if reply.owner != "bot":  # Every gateway must see the ticket as soon as the caller does.
            await backend.dispatcher.settled(conversation)
        if reply.refusal:
            raise Conflict(reply.refusal)
        if self.principal.may(Permission.TRACE, conversation):
            return reply
        id = reply.id.removeprefix(CUSTOMERS_OWN)
        return replace(reply, id=id, playbooks=(), parameters={}, tool_call=None, result=None)

    async def stream(
        self, conversation: str, text: str = "", **options: Unpack[TurnOptions]
    ) -> AsyncIterator[LiveEvent | Reply]:
        """Like `send`, but gives tokens and progress first. Only the reply, which comes last, is the record."""
        options["id"] = options.get("id") or new_id()
        turn = self._turn(conversation, text, options).id
        traces = self.principal.may(Permission.TRACE, conversation)
        with self._store.live.subscribe(conversation) as events:
            sending = asyncio.create_task(self.send(conversation, text, **options))
            sending.add_done_callback(lambda _: events.put_nowait(LiveEvent(type="sent")))
            try:
                while not (sending.done() and events.empty()):
                    event = await events.get()
                    if event.turn == turn and (traces or event.type in _FOR_CUSTOMERS):
                        yield replace(event, data={}) if event.type == "thinking" and not traces else event
                yield sending.result()
            finally:
                sending.cancel()

    async def conversation(self, conversation: str) -> Conversation:
        await self._may_read(conversation)
        found = await self._store.read(conversations.get, conversation, masked=self._masks(conversation))
        if self.principal.may(Permission.TRACE, conversation):
            return found
        return replace(found, playbooks=(), parameters={}, tool_call=None, legal_hold=False)

    async def messages(self, conversation: str, *, after: int = 0) -> list[TranscriptMessage]:
        """A page of the transcript. Go on from the last message's cursor until a page is empty."""
        await self._note_reader(conversation)
        return await self._page(conversation, after)

    async def follow(self, conversation: str, *, after: int = 0) -> AsyncIterator[list[TranscriptMessage]]:
        """The messages after the cursor, as they come, until the conversation ends. It uses no workflow."""
        await self._note_reader(conversation)
        with self._store.live.subscribe(conversation) as events:
            while True:
                ended = (await self.conversation(conversation)).owner == "nobody"
                while page := await self._page(conversation, after):
                    yield page
                    after = page[-1].cursor
                if ended:
                    return
                with suppress(TimeoutError):
                    async with asyncio.timeout(_RECHECK):
                        while (await events.get()).type != "journal":
                            pass

    async def _note_reader(self, conversation: str) -> None:
        await self.conversation(conversation)
        if self._masks(conversation):
            await self._store.write(note_transcript_read, conversation, self.principal.actor)

    async def _page(self, conversation: str, after: int) -> list[TranscriptMessage]:
        masked = self._masks(conversation)
        page = await self._store.read(conversations.transcript, conversation, after, PAGE, masked=masked)
        if self.principal.may(Permission.TRACE, conversation):
            return page
        return [replace(message, turn=message.turn.removeprefix(CUSTOMERS_OWN)) for message in page]

    def _masks(self, conversation: str) -> bool:
        """Those who only read see tokens in place of sensitive values."""
        return not self.principal.may(Permission.CHAT, conversation)

    async def _may_read(self, conversation: str) -> None:
        self.principal.require(Permission.READ, check_id("conversation id", conversation))
        await self._backend.dispatcher.settled(conversation)

    def _turn(self, conversation: str, text: str, options: TurnOptions) -> Turn:
        self.principal.require(Permission.CHAT, check_id("conversation id", conversation))
        if any(map(options.get, _VOUCHED)):
            self.principal.require(Permission.VOUCH, conversation)
        space = "" if self.principal.may(Permission.VOUCH, conversation) else CUSTOMERS_OWN
        turn = Turn(
            id=space + check_id("turn id", options.get("id") or new_id()),
            actor="customer" if text else self.principal.actor,
            text=text,
            event=options.get("event"),
            tool_result=options.get("tool_result"),
            language=options.get("language", "").replace("_", "-"),
            parameters=dict(options.get("parameters", {})),
            trusted=self.principal.trusted | dict(options.get("trusted", {})),
            playbook=options.get("playbook", ""),
            sent_at=round(time.time(), 3),
        )
        validate_shape(turn)
        validate_json("secrets", options.get("secrets"), MAX_EVENT_BYTES * 4)
        return turn
