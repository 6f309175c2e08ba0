"""Every error is `{"error": {"type": ..., "message": ...}}`, and none holds a stack trace."""

import re
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.sse import ServerSentEvent
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from playcall.core.errors import BadInput, Busy, PlaycallError, Unauthenticated, Unavailable


class Detail(BaseModel):
    type: str
    message: str


class Problem(BaseModel):
    error: Detail

    @classmethod
    def of(cls, status: int, message: str) -> "Problem":
        kind = "too_large" if status == 413 else re.sub(r"\W+", "_", HTTPStatus(status).phrase.lower())
        return cls(error=Detail(type=kind, message=message.encode(errors="replace").decode()))


def problem(error: PlaycallError) -> JSONResponse:
    headers = {"Retry-After": "1"} if isinstance(error, Busy | Unavailable) else {}
    if isinstance(error, Unauthenticated):
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse(Problem.of(error.status, str(error)).model_dump(), error.status, headers)


def error_event(error: PlaycallError) -> ServerSentEvent:
    """Ends a stream, whose HTTP status has already been sent."""
    return ServerSentEvent(event="error", data=Problem.of(error.status, str(error)))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(PlaycallError)
    async def known(request: Request, error: PlaycallError) -> JSONResponse:
        return problem(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        if isinstance(error.body, bytes):
            return problem(BadInput("Send the body as JSON, with `Content-Type: application/json`."))
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
        return problem(BadInput("; ".join(faults)))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> JSONResponse:
        body = Problem.of(error.status_code, error.detail).model_dump()
        return JSONResponse(body, error.status_code, error.headers)

    @app.exception_handler(Exception)
    async def failed(request: Request, error: Exception) -> JSONResponse:
        return problem(PlaycallError("Something went wrong. The server's log has the cause."))
