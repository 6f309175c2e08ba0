"""Addresses inside a flow's definition, and the routes that are in scope on a page, in order."""

from collections.abc import Iterator
from typing import Any

from playcall.playbooks.definitions.base import Definition
from playcall.playbooks.definitions.flow import Fulfillment, Page, Route
from playcall.playbooks.flows.records import Address
from playcall.playbooks.release import Release
from playcall.playbooks.tree import find_all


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
    for owner in (at, *(group_address(release, flow, group) for group in fetch(release, at).include)):
        for index, route in enumerate(fetch(release, owner).routes):
            yield (*owner, "routes", index), route


def intent_routes(release: Release, flow: str, page: str) -> list[tuple[Address, Route]]:
    """The routes that have an intent: the page's, then the flow's."""
    pages = dict.fromkeys([page, ""])
    return [(at, route) for name in pages for at, route in routes_of(release, flow, name) if route.intent]


def pages_of(release: Release, flow: str) -> dict[Address, Page]:
    """The start page first."""
    pages = {"": release.flows[flow], **release.flows[flow].pages}
    return {page_address(flow, name): page for name, page in pages.items()}


def fulfillments_in(release: Release, flow: str) -> Iterator[tuple[Address, Fulfillment]]:
    """Every fulfillment that a flow can run, with those in the agent's route groups that it includes."""
    definition = release.flows[flow]
    included = dict.fromkeys(group for page in pages_of(release, flow).values() for group in page.include)
    yield from find_all(Fulfillment, definition, ("flows", flow))
    for group in included:
        if group not in definition.route_groups:
            yield from find_all(Fulfillment, release.route_groups.get(group), ("route_groups", group))
