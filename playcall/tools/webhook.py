"""Makes one attempt at a webhook, with the credentials, limits and errors that OpenAPI tools have."""

import asyncio
from collections.abc import Mapping
from typing import Any

import httpx
import msgspec

from playcall.core.http import make_client
from playcall.core.network import is_loopback
from playcall.playbooks.definitions.webhook import Webhook
from playcall.playbooks.flows.webhooks import AGENT_PATH
from playcall.playbooks.release import Action
from playcall.tools.openapi.credentials import Credentials
from playcall.tools.openapi.responses import refusal
from playcall.tools.openapi.wire import HttpReply, RequestDraft, exchange
from playcall.tools.protocol import UNCHOSEN_MODEL, CallContext, ToolError, Uncertain
from playcall.tools.secrets import Secrets, setting

MAX_RESPONSE_BYTES = 64 * 1024


class WebhookRunner:
    def __init__(self, webhook: Webhook, environ: Mapping[str, str]) -> None:
        self._webhook, self._environ = webhook, environ
        self._client = make_client(reuse=webhook.read_only)
        self._credentials = Credentials(webhook, self._client)

    async def call(self, action: Action, arguments: dict[str, Any], context: CallContext) -> Any:
        deadline = asyncio.get_running_loop().time() + action.timeout
        write = action.effect == "write"
        base, _, query = setting(self._webhook.url, self._environ).partition("?")
        host = _host(base)
        if write and context.loopback_writes_only and not is_loopback(host):
            raise ToolError(UNCHOSEN_MODEL)
        draft = self._draft(arguments, context, query)
        secrets = Secrets(self._environ, context)
        url = base.rstrip("/") if draft.path else base

        async def send() -> HttpReply:
            request = draft.request(self._client, url)
            return await exchange(self._client, request, deadline=deadline, limit=MAX_RESPONSE_BYTES)

        reply = await self._credentials.send(draft, base, secrets, deadline, send)
        if not 200 <= reply.status < 300:
            raise refusal(reply, secrets, write=write)
        # An answer that cannot be read does not undo a write.
        unreadable = Uncertain if write or reply.broken else ToolError
        if reply.cut or reply.broken:
            raise unreadable(f"The answer broke off, or is longer than {MAX_RESPONSE_BYTES} bytes.")
        try:
            return secrets.scrub(msgspec.json.decode(reply.text.strip() or "{}"))
        except (msgspec.DecodeError, RecursionError):
            raise unreadable("The answer is not JSON.") from None

    def _draft(self, arguments: dict[str, Any], context: CallContext, query: str) -> RequestDraft:
        if flexible := self._webhook.flexible:
            path, _, more = arguments["path"].partition("?")
            draft, body, query = RequestDraft(flexible.method, path), arguments.get("body"), f"{query}&{more}"
        else:
            session = f"{AGENT_PATH}/sessions/{context.conversation}"
            draft = RequestDraft("POST")
            body = arguments | {"sessionInfo": {"session": session, "parameters": dict(context.parameters)}}
        draft.query += [pair.partition("=")[::2] for pair in query.split("&") if pair]
        draft.put("header", "Idempotency-Key", context.key)
        if body is not None:
            draft.put("header", "Content-Type", "application/json")
            draft.content = msgspec.json.encode(body)
        return draft

    async def aclose(self) -> None:
        await self._client.aclose()


def _host(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ToolError("The call was not made: the webhook's URL is not an http or https URL.")
    return parsed.host
