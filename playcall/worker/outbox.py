"""Sends the outbox's webhooks, signed as Standard Webhooks lays down. Any number of workers may."""

import asyncio
import base64
import hmac
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import httpx
import msgspec

from playcall.core.errors import Unavailable
from playcall.core.http import make_client, retry_after
from playcall.core.journal import EventKind
from playcall.core.logs import log
from playcall.engine.records.requests import Reply
from playcall.engine.tickets.changes import TicketChange
from playcall.playbooks.definitions.base import FromEnvironment
from playcall.playbooks.definitions.notify import UNASKED, Notify
from playcall.store import outbox
from playcall.store.journal import journal
from playcall.store.outbox import OUTBOX, Delivery
from playcall.store.releases import Releases
from playcall.store.store import Store

TIMEOUT = 15
LEASE = 2 * TIMEOUT
MAX_AT_ONCE = 64
MAX_PAUSE = 3600
MIN_KEY_BYTES = 24
_MAX_ANSWER_BYTES = 64_000
_RECHECK = 5
"""Seconds after which an idle sender reads the store unprompted, since live events can be lost."""


class _Failed(Exception):
    """The message goes to the store and the log, so it never quotes the URL, the secret or the answer."""

    def __init__(self, problem: str, retry_after: float | None = None) -> None:
        super().__init__(problem)
        self.retry_after = retry_after or 0


class Sender:
    def __init__(self, store: Store, releases: Releases, environ: Mapping[str, str]) -> None:
        self._store, self._releases, self._environ = store, releases, environ
        self._wake = asyncio.Event()
        self._stopping = False
        self._sending: dict[asyncio.Task[None], Delivery] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """It is stopped and not cancelled, since what a cancelled transaction took would wait out its lease."""
        sending = asyncio.create_task(self._run())
        try:
            yield
        finally:
            self._stopping = True
            self._wake.set()
            await sending

    async def _run(self) -> None:
        with self._store.live.listen(OUTBOX, lambda _: self._wake.set()):
            async with make_client(timeout=TIMEOUT) as client, asyncio.TaskGroup() as group:
                while not self._stopping:
                    self._wake.clear()
                    try:
                        pause = await self._start_due(client, group)
                    except Exception:
                        log.exception("outbox cannot be read")
                        pause = _RECHECK
                    with suppress(TimeoutError):
                        async with asyncio.timeout(pause):
                            await self._wake.wait()
                unfinished = [delivery for task, delivery in self._sending.items() if task.cancel()]
        with suppress(Unavailable):  # Their leases run out instead.
            for delivery in unfinished:
                await self._store.write(outbox.failed, delivery, "The worker stopped.", time.time())

    async def _start_due(self, client: httpx.AsyncClient, group: asyncio.TaskGroup) -> float:
        """Gives the seconds until there may be more to do."""
        room = MAX_AT_ONCE - len(self._sending)
        if not room or (due := await self._store.read(outbox.next_due)) is None:
            return _RECHECK
        if due > time.time():
            return min(due - time.time(), _RECHECK)
        taken = await self._store.write(outbox.take, room, LEASE)
        for delivery in taken:
            task = group.create_task(self._deliver(client, delivery))
            self._sending[task] = delivery
            task.add_done_callback(self._ended)
        return 0 if taken else 0.05

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._sending[task]
        self._wake.set()

    async def _deliver(self, client: httpx.AsyncClient, delivery: Delivery) -> None:
        try:
            notify = (await self._releases.get(delivery.release)).agent.notify[delivery.hook]
            after = delivery.sequence - 1
            (entry,) = await self._store.read(journal.entries, delivery.conversation, after=after, limit=1)
            try:
                if entry.body is not None:
                    await self._post(
                        client, notify, f"msg_{entry.envelope.hash[:32]}", _body(delivery, entry)
                    )
            except _Failed as failure:
                await self._put_off(delivery, notify, failure)
            else:
                await self._store.write(outbox.done, delivery)
        except Exception:  # The lease runs out, and it is tried again.
            log.exception("webhook broke", conversation=delivery.conversation)

    async def _put_off(self, delivery: Delivery, notify: Notify, failure: _Failed) -> None:
        backoff = notify.retry_after * 2 ** min(delivery.attempts - 1, 32)
        again_at = time.time() + min(max(backoff, failure.retry_after), max(MAX_PAUSE, notify.retry_after))
        given_up = again_at > delivery.queued_at + notify.give_up_after
        (log.error if given_up else log.warning)(
            "webhook given up" if given_up else "webhook failed",
            conversation=delivery.conversation,
            hook=delivery.hook,
            attempt=delivery.attempts,
            problem=str(failure),
        )
        await self._store.write(outbox.failed, delivery, str(failure), None if given_up else again_at)

    async def _post(self, client: httpx.AsyncClient, notify: Notify, id: str, body: bytes) -> None:
        url = notify.url if isinstance(notify.url, str) else self._variable(notify.url)
        timestamp = str(int(time.time()))
        signed = f"{id}.{timestamp}.".encode() + body
        digests = (hmac.digest(key, signed, "sha256") for key in self._keys(notify.secret))
        headers = {
            "content-type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": timestamp,
            "webhook-signature": " ".join(f"v1,{base64.b64encode(digest).decode()}" for digest in digests),
        }
        try:
            async with (
                asyncio.timeout(TIMEOUT),
                client.stream("POST", url, content=body, headers=headers) as answer,
            ):
                async for _ in answer.aiter_raw():  # Reading to the end keeps the connection.
                    if answer.num_bytes_downloaded > _MAX_ANSWER_BYTES:
                        break
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise _Failed(f"No answer: {type(error).__name__}.") from None
        if not answer.is_success:
            raise _Failed(f"The answer was {answer.status_code}.", retry_after(answer.headers))

    def _variable(self, reference: FromEnvironment) -> str:
        if not (value := self._environ.get(reference.env, "").strip()):
            raise _Failed(f"The worker's environment has no {reference.env}.")
        return value

    def _keys(self, secret: FromEnvironment) -> list[bytes]:
        """Several, with spaces between them, while a secret is being replaced."""
        encoded = self._variable(secret).split()
        with suppress(ValueError):
            keys = [base64.b64decode(text.removeprefix("whsec_"), validate=True) for text in encoded]
            if min(map(len, keys)) >= MIN_KEY_BYTES:
                return keys
        raise _Failed(f"{secret.env} must be `whsec_` and at least {MIN_KEY_BYTES} bytes in base64.")


def _body(delivery: Delivery, entry: journal.JournalEntry) -> bytes:
    envelope = entry.envelope
    data: dict[str, Any] = {"conversation": envelope.conversation, "cursor": envelope.sequence}
    if delivery.event == UNASKED:
        reply = entry.read(Reply)
        data |= {"turn": reply.id, "state": reply.state, "owner": reply.owner}
        data |= {"messages": reply.messages, "tool_call": reply.tool_call}
    elif delivery.event == EventKind.ENDED:
        data |= {"state": entry.read(dict)["state"]}
    else:
        data |= {"actor": envelope.actor, **msgspec.structs.asdict(entry.read(TicketChange))}
    moment = datetime.fromtimestamp(envelope.time / 1000, UTC)
    return msgspec.json.encode({"type": delivery.event, "timestamp": moment, "data": _spelt_out(data)})


def _spelt_out(value: Any) -> Any:
    """Records leave out their defaults, which a receiver cannot know."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, dict):
        return {key: _spelt_out(item) for key, item in value.items()}
    return [_spelt_out(item) for item in value] if isinstance(value, tuple) else value
