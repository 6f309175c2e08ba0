"""A request and its reply. Every way in which sending can fail says whether the request may have arrived."""

import asyncio
import logging
import re
from contextlib import aclosing
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx

from playcall.tools.protocol import NotSent, ToolError, Uncertain

_CONNECT_SECONDS = 10
_HEADER_VALUE = re.compile(r"(?! )[^\x00-\x1f\x7f]*(?<! )")
_BEFORE_SENDING = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


def _drop_queries(record: logging.LogRecord) -> bool:
    """httpx logs each URL, and a query may hold an API key."""
    if isinstance(record.args, tuple):
        record.args = tuple(a.copy_with(query=None) if isinstance(a, httpx.URL) else a for a in record.args)
    return True


logging.getLogger("httpx").addFilter(_drop_queries)


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: httpx.Headers
    text: str
    cut: bool = False
    """The body went on past the limit."""
    broken: bool = False
    """The status came, but the body stopped short."""

    @property
    def status_line(self) -> str:
        phrase = "OK" if self.status == 200 else httpx.codes.get_reason_phrase(self.status).capitalize()
        return f"{self.status} {phrase}".strip()


@dataclass
class RequestDraft:
    """A request without its host and credentials. The path, query and cookies are already escaped."""

    method: str
    path: str = ""
    query: list[tuple[str, str]] = field(default_factory=list)
    cookies: list[tuple[str, str]] = field(default_factory=list)
    headers: dict[str, bytes] = field(default_factory=lambda: {"accept": b"application/json, */*;q=0.5"})
    content: bytes | None = None

    def put(self, location: str, name: str, value: str) -> None:
        """Sets a header, query parameter or cookie, replacing any of that name."""
        if location == "header":
            if not _HEADER_VALUE.fullmatch(value):
                raise ToolError(f"{name} cannot hold control characters, or start or end with a space.")
            self.headers[name.lower()] = value.encode()
        else:
            pairs, safe = (self.query, "") if location == "query" else (self.cookies, "=+/:")
            key = quote(name, safe="")
            pairs[:] = [*(pair for pair in pairs if pair[0] != key), (key, quote(value, safe))]

    def request(self, client: httpx.AsyncClient, base_url: str) -> httpx.Request:
        cookie = {"cookie": "; ".join(map("=".join, self.cookies)).encode()} if self.cookies else {}
        query = "?" + "&".join(map("=".join, self.query)) if self.query else ""
        try:
            headers = [(name.encode(), value) for name, value in (self.headers | cookie).items()]
            url = base_url + self.path + query
            return client.build_request(self.method, url, headers=headers, content=self.content)
        except httpx.InvalidURL:
            raise ToolError("The call was not made: its URL is too long or not valid.") from None


async def exchange(
    client: httpx.AsyncClient, request: httpx.Request, *, deadline: float, limit: int
) -> HttpReply:
    """`deadline` is on the event loop's clock, and covers everything up to the last byte."""
    left = deadline - asyncio.get_running_loop().time()
    # Connecting gives up first, which shows that nothing was sent.
    request.extensions["timeout"] = {"connect": min(left * 0.9, _CONNECT_SECONDS)}
    try:
        if left <= 0:
            raise httpx.ConnectTimeout("")
        async with asyncio.timeout_at(deadline):
            response = await client.send(request, stream=True)
    except httpx.InvalidURL:
        raise Uncertain("The answer was a redirect to something that is not a URL.") from None
    except (httpx.HTTPError, TimeoutError) as error:
        # The library's own messages may quote a header or a URL.
        cause = "timed out" if isinstance(error, TimeoutError | httpx.TimeoutException) else "failed"
        if isinstance(error, _BEFORE_SENDING):
            detail = f": {error}" if isinstance(error, httpx.ConnectError | httpx.ProxyError) else ""
            raise NotSent(f"Connecting to {request.url.netloc.decode()} {cause}{detail}") from None
        raise Uncertain(
            f"The request was sent, but the connection {cause} before a valid answer came."
        ) from None
    return await _read(response, deadline, limit)


async def _read(response: httpx.Response, deadline: float, limit: int) -> HttpReply:
    content = bytearray()
    broken = False
    try:
        async with aclosing(response), asyncio.timeout_at(deadline):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > limit:
                    break
    except (httpx.HTTPError, TimeoutError):
        broken = True
    text = content[:limit].decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
    return HttpReply(response.status_code, response.headers, text, len(content) > limit, broken)
