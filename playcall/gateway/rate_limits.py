"""What a production gateway does around its callers' requests: limit their rate, measure and trace them."""

import math
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from playcall.core import metrics
from playcall.core.errors import Busy, PlaycallError
from playcall.core.traces import Tracer
from playcall.gateway.auth.permissions import Principal, Role

_MINUTE = 60
REQUESTS_PER_TURN = 10
"""A customer's page also reads and follows, so it may make this many requests for each turn that it may send."""


@dataclass(frozen=True, kw_only=True)
class Rates:
    """How many a minute, all of which may come at once. 0 is no limit."""

    credential: int
    conversation: int
    customer: int


class TokenBucket:
    """A token bucket for each key, kept as the time at which it is full again."""

    def __init__(self, name: str, per_minute: int, what: str) -> None:
        self._name, self._per_minute, self._what = name, per_minute, what
        self.full_at: OrderedDict[str, float] = OrderedDict()

    def take(self, key: str, now: float) -> None:
        if not self._per_minute:
            return
        while self.full_at and next(iter(self.full_at.values())) <= now:
            self.full_at.popitem(last=False)
        full_at = max(self.full_at.get(key, now), now) + _MINUTE / self._per_minute
        if (wait := round(full_at - now - _MINUTE, 6)) > 0:
            metrics.REFUSALS.labels(self._name).inc()
            raise Busy(
                f"The limit is {self._per_minute:,} {self._what} a minute. Try again in {math.ceil(wait)} s."
            )
        self.full_at[key] = full_at
        self.full_at.move_to_end(key)


class RequestMonitor:
    def __init__(self, rates: Rates, tracer: Tracer | None = None) -> None:
        self._tracer = tracer
        self.stopping = False
        self._requests = TokenBucket("credential", rates.credential, "requests with one credential")
        self._turns = TokenBucket("conversation", rates.conversation, "turns in one conversation")
        self._customers_requests = TokenBucket("customer", rates.customer * REQUESTS_PER_TURN, "requests")
        self._customers_turns = TokenBucket("customer", rates.customer, "messages")

    def admit(self, principal: Principal) -> None:
        """A customer has an allowance of their own, so that they cannot use up that of the key behind them."""
        if Role.CUSTOMER in principal.roles:
            self._customers_requests.take(principal.conversation or "", time.monotonic())
        else:
            self._requests.take(principal.key or f"~{principal.name}", time.monotonic())

    @contextmanager
    def turn(self, principal: Principal, conversation: str, turn: str) -> Iterator[None]:
        began, outcome = time.monotonic(), "abandoned"
        if Role.CUSTOMER in principal.roles:
            self._customers_turns.take(conversation, began)
        self._turns.take(conversation, began)
        try:
            with self._tracer.turn(conversation, turn) if self._tracer else nullcontext():
                yield
            outcome = "answered"
        except Exception as error:
            status = error.status if isinstance(error, PlaycallError) else 500
            outcome = "refused" if status < 500 else "unavailable" if status == 503 else "broke"
            raise
        finally:
            metrics.TURNS.labels(outcome).observe(time.monotonic() - began)
