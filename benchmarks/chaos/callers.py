"""Calls the gateways as a careful client does: again with the same id, until there is an answer."""

import asyncio
import time
from collections import Counter
from typing import Any, NamedTuple

import httpx

from playcall.core.network import ssl_context


class Answer(NamedTuple):
    conversation: str
    what: str
    """The last part of the path, such as `turns` or `claim`."""
    request: dict
    caller: str
    began: float
    ended: float
    status: int
    """0 if there was none in time."""
    body: Any


class Record:
    """What the callers saw."""

    def __init__(self):
        self.answers, self.retries, self.turns = [], Counter(), set()


class Line:
    """One visitor's connections to the gateways."""

    def __init__(self, cluster, record, patience):
        self._cluster, self._record, self._patience = cluster, record, patience
        self._http = httpx.AsyncClient(timeout=None, verify=ssl_context(), trust_env=False)

    async def call(self, conversation, caller, path, request=None, gateway=0):
        """A GET if there is no `request`."""
        began, status, body = time.monotonic(), 0, None
        try:
            async with asyncio.timeout(self._patience):
                status, body = await self._insist(caller, path, request, gateway)
        except TimeoutError:
            pass
        what = path.rpartition("/")[2]
        answer = Answer(conversation, what, request or {}, caller, began, time.monotonic(), status, body)
        self._record.answers.append(answer)
        if what == "turns" and status == 200:
            self._record.turns.add((conversation, request["id"]))
        return answer

    async def aclose(self):
        await self._http.aclose()

    async def _insist(self, caller, path, request, gateway):
        headers, pause = {"Authorization": f"Bearer {self._cluster.keys[caller]}"}, 0.02
        while True:
            url = f"{self._cluster.urls[gateway % 2]}/v1/{path}"
            try:
                response = await self._http.request(
                    "GET" if request is None else "POST", url, json=request, headers=headers
                )
            except httpx.TransportError:
                self._record.retries["no connection"] += 1
            else:
                if response.status_code < 500 and response.status_code != 429:
                    return response.status_code, response.json()
                self._record.retries[str(response.status_code)] += 1
            await asyncio.sleep(pause)
            gateway, pause = gateway + 1, min(pause * 2, 1)
