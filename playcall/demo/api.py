"""The shop's HTTP API, as agent/shop.openapi.yaml describes it."""

from typing import Annotated

from fastapi import Body, FastAPI, Header, Request
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse

from playcall.core.errors import PlaycallError
from playcall.demo.shop import Shop, dollars, find_order


def shop_api(shop: Shop) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    @app.exception_handler(PlaycallError)
    async def refuse(_: Request, error: PlaycallError) -> JSONResponse:
        return JSONResponse({"error": str(error)}, error.status)

    @app.get("/orders/{order_id}")
    async def get_order(order_id: str) -> JSONResponse:
        order = find_order(order_id)
        reason = shop.why_not_returnable(order)
        details = {"item": order.item, "price": dollars(order.cents), "status": order.status}
        return JSONResponse({**details, "returnable": not reason, **({"reason": reason} if reason else {})})

    @app.post("/refunds")
    async def create_refund(
        order_id: Annotated[str, Body(embed=True)],
        idempotency_key: Annotated[str, Header(min_length=1, max_length=255)],
    ) -> JSONResponse:
        return JSONResponse(shop.refund(order_id, idempotency_key), 201)

    @app.get("/refunds")
    async def list_refunds() -> JSONResponse:
        return JSONResponse(shop.refunds())

    return app
