"""Each public function is an action. The model sees its docstring and the types of its arguments."""

_ORDERS = {
    "A-1001": {"item": "kettle", "status": "delivered"},
    "A-1002": {"item": "toaster", "status": "shipped"},
}


def find_order(order_id: str) -> dict[str, str]:
    """Look an order up by its id."""
    return _ORDERS.get(order_id.strip().upper(), {"error": f"There is no order {order_id}"})
