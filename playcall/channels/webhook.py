"""The built-in channel: each event is a POST, signed as Standard Webhooks specifies."""

import base64
import hmac
import time
from collections.abc import Mapping
from contextlib import suppress

import httpx
import msgspec

from playcall.channels.protocol import ChannelKind, NotDelivered, Outgoing
from playcall.core.http import make_client, retry_after
from playcall.playbooks.definitions.base import FromEnvironment
from playcall.playbooks.definitions.channel import WebhookChannel

MIN_KEY_BYTES = 24
_MAX_ANSWER_BYTES = 64_000


class SignedWebhook:
    """Its errors never quote the URL, the secret or the answer."""

    def __init__(self, definition: WebhookChannel, environ: Mapping[str, str]) -> None:
        self._definition, self._environ = definition, environ
        self._client = make_client()

    async def send(self, outgoing: Outgoing) -> None:
        url, timestamp = self._setting(self._definition.webhook), str(int(time.time()))
        body = msgspec.json.encode(
            {"type": outgoing.event, "timestamp": outgoing.time, "data": outgoing.data}
        )
        signed = f"{outgoing.id}.{timestamp}.".encode() + body
        digests = (hmac.digest(key, signed, "sha256") for key in self._keys(self._definition.secret))
        headers = {
            "content-type": "application/json",
            "webhook-id": outgoing.id,
            "webhook-timestamp": timestamp,
            "webhook-signature": " ".join(f"v1,{base64.b64encode(digest).decode()}" for digest in digests),
        }
        try:
            async with self._client.stream("POST", url, content=body, headers=headers) as answer:
                async for _ in answer.aiter_raw():  # Reading to the end lets the connection be reused.
                    if answer.num_bytes_downloaded > _MAX_ANSWER_BYTES:
                        break
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise NotDelivered(f"No answer: {type(error).__name__}.") from None
        if not answer.is_success:
            raise NotDelivered(
                f"The answer was {answer.status_code}.", retry_after=retry_after(answer.headers)
            )

    def _setting(self, value: str | FromEnvironment) -> str:
        if isinstance(value, str):
            return value
        if not (found := self._environ.get(value.env, "").strip()):
            raise NotDelivered(f"The worker's environment has no {value.env}.")
        return found

    def _keys(self, secret: FromEnvironment) -> list[bytes]:
        """While a secret is being replaced, the variable holds several, with spaces between them."""
        encoded = self._setting(secret).split()
        with suppress(ValueError):
            keys = [base64.b64decode(text.removeprefix("whsec_"), validate=True) for text in encoded]
            if min(map(len, keys)) >= MIN_KEY_BYTES:
                return keys
        raise NotDelivered(f"{secret.env} must be `whsec_` and at least {MIN_KEY_BYTES} bytes in base64.")

    async def aclose(self) -> None:
        await self._client.aclose()


KIND = ChannelKind(definition=WebhookChannel, open=SignedWebhook)
