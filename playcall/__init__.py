"""Playcall: customer-support agents written as playbooks, run durably on Temporal.

Names are imported when first used, because every command and every workflow imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playcall.authoring.folder import build_release as build_release
    from playcall.core.errors import PlaycallError as PlaycallError
    from playcall.engine.records.requests import ClientResult as ClientResult
    from playcall.engine.records.requests import Event as Event
    from playcall.engine.records.requests import Reply as Reply
    from playcall.gateway.client import Playcall as Playcall
    from playcall.playbooks.definitions.base import State as State
    from playcall.store.live import LiveEvent as LiveEvent
    from playcall.tools.protocol import CallContext as CallContext
    from playcall.tools.protocol import ToolError as ToolError

_HOMES = {
    "CallContext": "tools.protocol",
    "ClientResult": "engine.records.requests",
    "Event": "engine.records.requests",
    "LiveEvent": "store.live",
    "Playcall": "gateway.client",
    "PlaycallError": "core.errors",
    "Reply": "engine.records.requests",
    "State": "playbooks.definitions.base",
    "ToolError": "tools.protocol",
    "build_release": "authoring.folder",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'playcall' has no attribute {name!r}")
    return getattr(import_module(f"playcall.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
