"""The demo's shop: its orders, its rules for returns, and the refunds that it has paid."""

import re
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict

from playcall.core.errors import Conflict, NotFound

RETURN_DAYS = 30


@dataclass(frozen=True)
class Order:
    id: str
    item: str
    cents: int
    status: Literal["packing", "shipped", "delivered"] = "delivered"
    days_since_delivery: int = 0
    """Fixed, so that the demo behaves the same on every day."""
    final_sale: bool = False


ORDERS = (
    Order("A-1001", "kettle", 3900, days_since_delivery=4),
    Order("A-1002", "desk lamp", 5450, days_since_delivery=12),
    Order("A-1003", "backpack", 7200, status="shipped"),
    Order("A-1004", "toaster", 4500, days_since_delivery=45),
    Order("A-1005", "gift card", 2500, days_since_delivery=2, final_sale=True),
    Order("A-1006", "pair of headphones", 12900, days_since_delivery=20),
    Order("A-1007", "frying pan", 3199, status="packing"),
)


class Refund(TypedDict):
    refund_id: str
    order_id: str
    amount: str


def dollars(cents: int) -> str:
    return f"${cents // 100}.{cents % 100:02}"


def find_order(order_id: str) -> Order:
    """Takes an id as customers type it: `A-1001`, `a1001` or `#1001`."""
    typed = re.sub(r"[\s#-]", "", order_id).upper()
    for order in ORDERS:
        if typed in (order.id.replace("-", ""), order.id.partition("-")[2]):
            return order
    raise NotFound("There is no order with this id.")


class Shop:
    """The shop decides what may be refunded and for how much, whatever a model asks of it."""

    def __init__(self, database: Path) -> None:
        self._db = sqlite3.connect(database, isolation_level=None)
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS refunds (number INTEGER PRIMARY KEY,"
            " order_id TEXT NOT NULL UNIQUE, cents INTEGER NOT NULL, idempotency_key TEXT NOT NULL UNIQUE)"
        )

    def close(self) -> None:
        self._db.close()

    def refunds(self) -> list[Refund]:
        return list(self._refunds_by_key().values())

    def forget_refunds(self) -> None:
        self._db.execute("DELETE FROM refunds")

    def why_not_returnable(self, order: Order) -> str | None:
        if any(refund["order_id"] == order.id for refund in self.refunds()):
            return "it has already been refunded"
        if order.status != "delivered":
            return "it has not been delivered yet"
        if order.final_sale:
            return "it was a final sale"
        if order.days_since_delivery > RETURN_DAYS:
            return f"it was delivered more than {RETURN_DAYS} days ago"
        return None

    def refund(self, order_id: str, key: str) -> Refund:
        """Pay an order back in full. The same key gives the same refund again, and pays nothing."""
        order = find_order(order_id)
        if earlier := self._refunds_by_key().get(key):
            if earlier["order_id"] != order.id:
                raise Conflict("This idempotency key was used for another order.")
            return earlier
        if reason := self.why_not_returnable(order):
            raise Conflict(f"The order cannot be refunded: {reason}.")
        self._db.execute(
            "INSERT INTO refunds (order_id, cents, idempotency_key) VALUES (?, ?, ?)",
            (order.id, order.cents, key),
        )
        return self._refunds_by_key()[key]

    def _refunds_by_key(self) -> dict[str, Refund]:
        rows = self._db.execute(
            "SELECT idempotency_key, number, order_id, cents FROM refunds ORDER BY number"
        )
        return {
            key: Refund(refund_id=f"R-{number}", order_id=order_id, amount=dollars(cents))
            for key, number, order_id, cents in rows
        }
