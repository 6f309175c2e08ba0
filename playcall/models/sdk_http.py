"""The HTTP client that the vendors' SDKs are given. They are built on httpx2, a fork of httpx."""

import httpx2

from playcall.core.network import is_loopback, ssl_context
from playcall.core.transport import KEEPALIVE_SECONDS
from playcall.models.attempt import Timeouts


def sdk_client(base_url: str) -> httpx2.AsyncClient:
    """Like Playcall's own, it follows no redirect, queues no request, and reaches loopback without a proxy."""
    return httpx2.AsyncClient(
        verify=ssl_context(),
        trust_env=not is_loopback(httpx2.URL(base_url).host),
        timeout=httpx2.Timeout(None, connect=Timeouts.connect),
        limits=httpx2.Limits(
            max_connections=None, max_keepalive_connections=100, keepalive_expiry=KEEPALIVE_SECONDS
        ),
    )
