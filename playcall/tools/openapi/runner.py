"""Makes one attempt at an OpenAPI operation."""

import asyncio
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import httpx

from playcall.core.http import make_client
from playcall.core.network import is_loopback
from playcall.playbooks.release import Action
from playcall.tools.openapi.api import Api, base_url
from playcall.tools.openapi.credentials import Credentials
from playcall.tools.openapi.operations import Operation
from playcall.tools.openapi.requests import RequestBuilder
from playcall.tools.openapi.responses import OutputReader, refusal
from playcall.tools.openapi.wire import HttpReply, RequestDraft, exchange
from playcall.tools.protocol import UNCHOSEN_MODEL, CallContext, ToolError
from playcall.tools.secrets import Secrets, setting

MAX_REDIRECTS = 5
# Validating more than this many characters would hold up other conversations.
_READ_IN_THREAD = 20_000


class OpenApiRunner:
    def __init__(self, api: Api, environ: Mapping[str, str]) -> None:
        self._api, self._environ = api, environ
        self._prepared = cache(lambda name: (RequestBuilder(api, name), OutputReader(api, name)))
        self._reads, self._writes = make_client(), make_client(reuse=False)
        self._credentials = Credentials(api.definition, self._reads, api.key_place)

    async def call(self, action: Action, arguments: dict[str, Any], context: CallContext) -> Any:
        deadline = asyncio.get_running_loop().time() + action.timeout
        operation, write = self._api.operations[action.name], action.effect == "write"
        builder, reader = self._prepared(action.name)
        base = self._base_url(operation)
        if write and context.loopback_writes_only and not is_loopback(httpx.URL(base).host):
            raise ToolError(UNCHOSEN_MODEL)
        draft = builder.draft(arguments, context)
        if write or draft.method not in ("GET", "HEAD"):
            draft.put("header", self._api.definition.idempotency_header, context.key)
        secrets = Secrets(self._environ, context)
        send = partial(self._send, draft, base, write, deadline)
        reply = await self._credentials.send(draft, base, secrets, deadline, send)
        if not (200 <= reply.status < 300 or (write and reply.status == 303)):
            raise refusal(reply, secrets, write=write)
        if len(reply.text) > _READ_IN_THREAD:
            return await asyncio.to_thread(reader.output, reply, secrets, write=write)
        return reader.output(reply, secrets, write=write)

    async def aclose(self) -> None:
        await self._reads.aclose()
        await self._writes.aclose()

    def _base_url(self, operation: Operation) -> str:
        given = self._api.definition.base_url
        try:
            return base_url(operation.entry, None if given is None else setting(given, self._environ))
        except ValueError as error:
            raise ToolError(f"The call was not made: the tool's base URL is no use: {error}.") from None

    async def _send(self, draft: RequestDraft, base: str, write: bool, deadline: float) -> HttpReply:
        """Follows a redirect only if it repeats the same request on the same scheme, host and port."""
        client = self._writes if write else self._reads
        request = draft.request(client, base)
        repeats = (301, 302, 303, 307, 308) if draft.method in ("GET", "HEAD") and not write else (307, 308)
        limit = self._api.definition.max_response_bytes
        for _ in range(MAX_REDIRECTS + 1):
            reply = await exchange(client, request, deadline=deadline, limit=limit)
            if reply.status not in repeats or "location" not in reply.headers:
                break
            target = request.url.join(reply.headers["location"])
            if (target.scheme, target.netloc) != (request.url.scheme, request.url.netloc):
                break
            request = client.build_request(
                request.method, target, headers=request.headers, content=draft.content
            )
        return reply
