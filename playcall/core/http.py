"""The HTTP client that models and tools share."""

import math
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

import httpx

DEFAULT_TIMEOUT = httpx.Timeout(60, connect=10)


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        pass


class _Client(httpx.AsyncClient):
    """It keeps no cookies, because one client serves many customers."""

    cookies = _NoCookies()  # type: ignore[override]


def make_client(
    *,
    timeout: httpx.Timeout | float = DEFAULT_TIMEOUT,
    headers: Mapping[str, str] | None = None,
    reuse: bool = True,
) -> httpx.AsyncClient:
    """A client that is cheap to make, follows no redirects and never queues a request behind others.

    Without `reuse` each request has a new connection, so a stale one cannot leave a write in doubt.
    """
    from playcall.core.transport import OneShotTransport, PooledTransport

    return _Client(
        transport=PooledTransport() if reuse else OneShotTransport(),
        timeout=timeout,
        headers=headers,
        trust_env=False,
    )


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a Retry-After header asks for, whether as a number or as a date."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            date = parsedate_tz(value)
            seconds = mktime_tz(date) - time.time() if date else math.nan
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
