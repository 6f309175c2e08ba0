"""Swagger UI at /docs. It comes from a package, since a script from a CDN could act as whoever is signed in."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, HTMLResponse

from playcall.core.errors import NotFound

router = APIRouter(prefix="/docs", include_in_schema=False)

_PACKAGED = ("swagger-ui-bundle.js", "swagger-ui.css", "favicon-32x32.png")
_START = (
    'SwaggerUIBundle({url: "/openapi.json", dom_id: "#reference", deepLinking: true, validatorUrl: null});'
)
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>API reference · Playcall</title>
<link rel="icon" href="/docs/favicon-32x32.png">
<link rel="stylesheet" href="/docs/swagger-ui.css">
<div id="reference"></div>
<script src="/docs/swagger-ui-bundle.js"></script>
<script src="/docs/start.js"></script>
"""
_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"


@router.get("")
async def reference() -> Response:
    return HTMLResponse(_PAGE, headers={"Content-Security-Policy": _POLICY})


@router.get("/{name}")
async def reference_file(name: str) -> Response:
    if name == "start.js":
        return Response(_START, media_type="text/javascript")
    if name not in _PACKAGED or not (package := find_spec("fastapi_swagger")) or not package.origin:
        raise NotFound("The reference has no such file.")
    return FileResponse(Path(package.origin).with_name("resources") / name)
