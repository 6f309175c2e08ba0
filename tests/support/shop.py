"""An outside API with one read and one write, and the small agent that uses it."""

import inspect

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

SPEC = """
openapi: 3.0.3
info: {title: Orders, version: "1"}
paths:
  /orders/{id}:
    get:
      operationId: getOrder
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses: {"200": {description: The order}}
  /refunds:
    post:
      operationId: createRefund
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [order_id]
              properties: {order_id: {type: string}, amount: {type: number}}
      responses: {"200": {description: The refund}}
"""

AGENT = {
    "agent.yaml": {"name": "shop", "start": "steering"},
    "playbooks/steering.yaml": {
        "goal": "steering",
        "steps": "- Use ${TOOL: orders} or ${PLAYBOOK: returns}.",
    },
    "playbooks/returns.yaml": {
        "goal": "returns",
        "steps": "- Use ${TOOL: orders}, then ${PLAYBOOK: refund}.",
        "inputs": {"order_id": {"type": "string", "required": False}},
    },
    "playbooks/refund.yaml": {
        "goal": "refund",
        "steps": "- Use ${TOOL: orders}.",
        "inputs": {"order_id": "string"},
        "outputs": {"amount": "number"},
    },
    "tools/orders.yaml": {"openapi": "../orders.openapi.yaml", "base_url": {"env": "SHOP_URL"}},
    "orders.openapi.yaml": SPEC,
}


class MockShop:
    """Set `on_order` or `on_refund` to a function, sync or async, that gives JSON or a Starlette response."""

    def __init__(self):
        self.reads = []
        self.refunds = []
        """The idempotency key and body of each POST that arrived."""
        self.on_order = lambda order: {"id": order, "item": "kettle"}
        self.on_refund = lambda body: {"refunded": body["order_id"]}
        self.app = Starlette(
            routes=[Route("/orders/{id}", self._order), Route("/refunds", self._refund, methods=["POST"])]
        )

    async def _order(self, request):
        self.reads.append(request)
        return await _respond(self.on_order(request.path_params["id"]))

    async def _refund(self, request):
        body = await request.json()
        self.refunds.append((request.headers["idempotency-key"], body))
        return await _respond(self.on_refund(body))


async def _respond(answer):
    answer = await answer if inspect.isawaitable(answer) else answer
    return answer if isinstance(answer, Response) else JSONResponse(answer)
