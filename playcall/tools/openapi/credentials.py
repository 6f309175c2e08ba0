"""Puts credentials on a request, fetching and caching tokens where the scheme has them."""

import asyncio
import base64
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, assert_never
from urllib.parse import quote_plus

import httpx

from playcall.core.http import retry_after
from playcall.core.lru_cache import LruCache
from playcall.playbooks.definitions import auth as schemes
from playcall.playbooks.definitions.tool import OpenApiTool
from playcall.playbooks.definitions.webhook import Webhook
from playcall.tools.openapi.wire import HttpReply, RequestDraft, exchange
from playcall.tools.protocol import NotSent, Throttled, ToolError, Uncertain
from playcall.tools.secrets import Secrets, setting

_MAX_TOKENS = 1024
_MAX_TOKEN_REPLY = 100_000
_RENEW_EARLY = 60
_ASSUMED_LIFETIME = 600
_Send = Callable[[], Awaitable[HttpReply]]


@dataclass
class Token:
    value: str = field(default="", repr=False)
    expires: float = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Credentials:
    def __init__(
        self, tool: OpenApiTool | Webhook, client: httpx.AsyncClient, key_place: tuple[str, str] | None = None
    ) -> None:
        self._tool, self._client, self._key_place = tool, client, key_place
        self._tokens: LruCache[str, Token] = LruCache(_MAX_TOKENS)

    async def send(
        self, draft: RequestDraft, base_url: str, secrets: Secrets, deadline: float, send: _Send
    ) -> HttpReply:
        """Signs the draft and calls `send`. If the server has revoked a cached token, does so again with a new one."""
        cached = await self._sign(draft, base_url, secrets, deadline)
        if (reply := await send()).status != 401 or not cached:
            return reply
        cached.expires = 0
        await self._sign(draft, base_url, secrets, deadline)
        return await send()

    async def _sign(
        self, draft: RequestDraft, base_url: str, secrets: Secrets, deadline: float
    ) -> Token | None:
        """Returns the token if it came from the cache."""
        for name, value in self._tool.headers.items():
            draft.put("header", name, await secrets.resolve(value))
        match auth := self._tool.auth:
            case None:
                pass
            case schemes.ApiKey():
                place = self._key_place or auth.place or ("header", "X-API-Key")
                draft.put(*place, await secrets.resolve(auth.api_key))
            case schemes.Bearer():
                value = await secrets.resolve(auth.bearer)
                draft.put("header", "Authorization", f"Bearer {value.removeprefix('Bearer ')}")
            case schemes.Basic():
                username = await secrets.resolve(auth.basic.username)
                password = await secrets.resolve(auth.basic.password)
                draft.put("header", "Authorization", _basic(username, password, secrets))
            case schemes.OAuth() | schemes.Google():
                token, cached = await self._token(auth, base_url, secrets, deadline)
                draft.put("header", "Authorization", f"Bearer {secrets.remember(token.value)}")
                return token if cached else None
            case _:
                assert_never(auth)
        return None

    async def _token(
        self, auth: schemes.OAuth | schemes.Google, base_url: str, secrets: Secrets, deadline: float
    ) -> tuple[Token, bool]:
        owner = (
            await secrets.resolve(auth.oauth.client_secret) if isinstance(auth, schemes.OAuth) else base_url
        )
        token = self._tokens.get(owner) or self._tokens.put(owner, Token())
        try:
            async with asyncio.timeout_at(deadline), token.lock:
                if time.monotonic() < token.expires:
                    return token, True
                if isinstance(auth, schemes.OAuth):
                    request, name = _client_grant(auth.oauth, owner, secrets), "access_token"
                else:
                    request = await asyncio.to_thread(_google_grant, auth.google, base_url, secrets)
                    name = f"{auth.google.token}_token"
                reply = await exchange(self._client, request, deadline=deadline, limit=_MAX_TOKEN_REPLY)
                token.value, lifetime = _granted(reply, name, secrets)
                token.expires = time.monotonic() + max(lifetime - _RENEW_EARLY, lifetime / 2)
                return token, False
        except (TimeoutError, Uncertain):
            raise NotSent("The call was not made: the token endpoint did not answer.") from None
        except httpx.InvalidURL:
            raise ToolError("The call was not made: the token endpoint's URL is not valid.") from None


def _basic(username: str, password: str, secrets: Secrets) -> str:
    return "Basic " + secrets.remember(base64.b64encode(f"{username}:{password}".encode()).decode())


def _client_grant(client: schemes.ClientCredentials, secret: str, secrets: Secrets) -> httpx.Request:
    client_id = setting(client.client_id, secrets.environ)
    form = {"grant_type": "client_credentials", "scope": " ".join(client.scopes), "audience": client.audience}
    headers = {"Accept": "application/json"}
    if client.send_in == "body":
        form |= {"client_id": client_id, "client_secret": secret}
    else:
        # RFC 6749, 2.3.1
        headers["Authorization"] = _basic(quote_plus(client_id), quote_plus(secret), secrets)
    url = setting(client.token_url, secrets.environ)
    return httpx.Request("POST", url, headers=headers, data={k: v for k, v in form.items() if v})


def _google_grant(account: schemes.ServiceAccount, base_url: str, secrets: Secrets) -> httpx.Request:
    """google-auth signs the assertion. Its own transports block, so the exchange is made here."""
    from google.auth import crypt, jwt

    key = setting(account.key, secrets.environ)
    url = httpx.URL(base_url)
    claims: dict[str, Any] = (
        {"scope": " ".join(account.scopes)}
        if account.token == "access"
        else {"target_audience": account.audience or f"{url.scheme}://{url.netloc.decode()}"}
    )
    try:
        info = json.loads(key if key.startswith("{") else Path(key).read_bytes())
        now = int(time.time())
        claims |= {"iss": info["client_email"], "aud": info["token_uri"], "iat": now, "exp": now + 3600}
        assertion = jwt.encode(crypt.RSASigner.from_service_account_info(info), claims).decode()  # type: ignore[no-untyped-call]
    except (OSError, ValueError, KeyError, TypeError):
        raise ToolError(
            f"The call was not made: {account.key.env} is no service account's JSON key, nor its path."
        ) from None
    form = {
        "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
        "assertion": secrets.remember(assertion),
    }
    return httpx.Request("POST", info["token_uri"], data=form)


def _granted(reply: HttpReply, name: str, secrets: Secrets) -> tuple[str, float]:
    """The token, and the seconds that it lasts."""
    failure = f"The call was not made: the token endpoint answered {reply.status_line}"
    if reply.status == 429:
        raise Throttled(f"{failure}.", retry_after=retry_after(reply.headers))
    if reply.status >= 500 or reply.broken:
        raise NotSent(f"{failure}.")
    try:
        grant = dict(json.loads(reply.text))
        if reply.status == 200 and isinstance(grant.get(name), str):
            return grant[name], float(grant.get("expires_in") or _ASSUMED_LIFETIME)
    except (ValueError, TypeError):
        grant = {}
    raise ToolError(f"{failure} ({secrets.scrub(str(grant.get('error', 'no token')))[:100]}).")
