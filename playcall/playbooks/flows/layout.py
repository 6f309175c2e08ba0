"""Finding one's way around a flow's definition: what is in scope on a page, and in which order."""

from collections.abc import Iterator
from typing import Any

from playcall.playbooks.definitions.base import Definition
from playcall.playbooks.definitions.flow import Fulfillment, Page, Route
from playcall.playbooks.flows.records import Address
from playcall.playbooks.release import Release


def fetch(release: Release, at: Address) -> Any:
    found: Any = release
    for key in at:
        found = getattr(found, str(key)) if isinstance(found, Definition) else found[key]
    return found


def page_address(flow: str, page: str) -> Address:
    return ("flows", flow, "pages", page) if page else ("flows", flow)


def group_address(release: Release, flow: str, group: str) -> Address:
    own = group in release.flows[flow].route_groups
    return ("flows", flow, "route_groups", group) if own else ("route_groups", group)


def routes_of(release: Release, flow: str, page: str) -> Iterator[tuple[Address, Route]]:
    """The page's own routes, then those of its groups."""
    at = page_address(flow, page)
    for holder in (at, *(group_address(release, flow, group) for group in fetch(release, at).include)):
        for index, route in enumerate(fetch(release, holder).routes):
            yield (*holder, "routes", index), route


def intent_routes(release: Release, flow: str, page: str) -> list[tuple[Address, Route]]:
    """The page's, then the flow's."""
    pages = dict.fromkeys([page, ""])
    return [(at, route) for name in pages for at, route in routes_of(release, flow, name) if route.intent]


def fulfillments_of(page: Page, at: Address) -> Iterator[tuple[Address, Fulfillment]]:
    """All that is written on the page itself."""
    yield (*at, "entry"), page.entry
    for name, field in page.form.items():
        yield (*at, "form", name, "ask"), field.ask
        for event, handler in field.events.items():
            yield (*at, "form", name, "events", event), handler
    for index, route in enumerate(page.routes):
        yield (*at, "routes", index), route
    for event, handler in page.events.items():
        yield (*at, "events", event), handler


def everything_in(release: Release, flow: str) -> Iterator[tuple[Address, Fulfillment]]:
    """Every fulfillment that a flow can run, those of the agent's route groups included."""
    definition = release.flows[flow]
    groups = dict.fromkeys(definition.route_groups)
    for name, page in {"": definition, **definition.pages}.items():
        yield from fulfillments_of(page, page_address(flow, name))
        groups |= dict.fromkeys(group for group in page.include if group in release.route_groups)
    for group in groups:
        at = group_address(release, flow, group)
        for index, route in enumerate(fetch(release, at).routes):
            yield (*at, "routes", index), route
