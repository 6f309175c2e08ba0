"""The HTTP side of the adapters that use no SDK."""

import posixpath
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import httpx
import msgspec

from playcall.core.http import make_client, retry_after
from playcall.models.attempt import Attempt, Timeouts, explain
from playcall.models.protocol import ModelError

MAX_EVENT_BYTES = 4 * 1024 * 1024

T = TypeVar("T")


class JsonServer:
    def __init__(self, base_url: str, key: str) -> None:
        url = httpx.URL(base_url)
        # A password is kept out of the URL, which httpx logs.
        self.base = url.copy_with(userinfo=b"")
        self._auth = httpx.BasicAuth(url.username, url.password) if url.userinfo else None
        headers = {"content-type": "application/json", "accept-encoding": "identity"}
        if key:
            headers["authorization"] = f"Bearer {key}"
        timeout = httpx.Timeout(None, connect=Timeouts.connect)
        self._clients = {
            reuse: make_client(timeout=timeout, headers=headers, reuse=reuse) for reuse in (True, False)
        }
        self._reuse = True

    def url(self, path: str) -> httpx.URL:
        return self.base.copy_with(path=posixpath.normpath(f"{self.base.path.rstrip('/')}/{path}"))

    @asynccontextmanager
    async def posting(
        self, url: httpx.URL, body: Any, attempt: Attempt
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """Gives the bytes of a successful answer as they come. With no `body`, the request is a GET."""
        client = self._clients[self._reuse]
        content = None if body is None else msgspec.json.encode(body)
        request = client.build_request("GET" if body is None else "POST", url, content=content)
        response = await client.send(request, stream=True, auth=self._auth)
        # llama.cpp hangs up after a stream without saying so, which would fail the next request.
        self._reuse = response.headers.get("server") != "llama.cpp"
        try:
            if not response.is_success:
                detail = explain(await read_all(response.aiter_bytes()))
                raise attempt.refusal(response.status_code, detail, retry_after(response.headers))
            yield response.aiter_bytes()
        finally:
            await response.aclose()

    async def get(self, path: str, kind: type[T], attempt: Attempt, body: Any = None) -> T:
        async with self.posting(self.url(path), body, attempt) as blocks:
            return decoded(await read_all(blocks), kind, attempt)

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.aclose()


def decoded(data: bytes | bytearray, kind: type[T], attempt: Attempt) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise attempt.unavailable(f"sent an answer that cannot be read: {error}") from None


async def read_all(blocks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for block in blocks:
        body += block
        require_bounded(len(body))
    return bytes(body)


def require_bounded(size: int) -> None:
    if size > MAX_EVENT_BYTES:
        raise ModelError(f"The model server sent over {MAX_EVENT_BYTES:,} bytes in one piece.")
