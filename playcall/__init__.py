"""Playcall: customer-support agents written as playbooks, run durably on Temporal.

Names are imported when first used, because every command and every workflow imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playcall.activities.tools.seam import CallContext as CallContext
    from playcall.activities.tools.seam import ToolError as ToolError
    from playcall.authoring.folder import build_release as build_release
    from playcall.gateway.client import Playcall as Playcall
    from playcall.playbooks.definitions.base import State as State
    from playcall.playbooks.errors import PlaycallError as PlaycallError
    from playcall.playbooks.machine.requests import ClientResult as ClientResult
    from playcall.playbooks.machine.requests import Event as Event
    from playcall.playbooks.machine.requests import Reply as Reply
    from playcall.store.live import LiveEvent as LiveEvent

_HOMES = {
    "CallContext": "activities.tools.seam",
    "ClientResult": "playbooks.machine.requests",
    "Event": "playbooks.machine.requests",
    "LiveEvent": "store.live",
    "Playcall": "gateway.client",
    "PlaycallError": "playbooks.errors",
    "Reply": "playbooks.machine.requests",
    "State": "playbooks.definitions.base",
    "ToolError": "activities.tools.seam",
    "build_release": "authoring.folder",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'playcall' has no attribute {name!r}")
    return getattr(import_module(f"playcall.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
