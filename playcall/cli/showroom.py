"""The demo: the shop and its agent on the embedded stack, and what a newcomer is told about them."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

import playcall.demo
from playcall.authoring.folder import build_release
from playcall.cli.dialogue import Dialogue
from playcall.cli.options import StackOptions
from playcall.cli.screen import note
from playcall.cli.serving import address_of, listen, serving
from playcall.cli.stack import Stack, running_stack
from playcall.demo.api import shop_api
from playcall.demo.shop import ORDERS, Shop, dollars

AGENT = Path(playcall.demo.__file__).with_name("agent")


@asynccontextmanager
async def running_demo(options: StackOptions, agent: Path = AGENT) -> AsyncIterator[tuple[Stack, Shop, str]]:
    """Gives the stack, the shop and the shop's URL."""
    with listen() as listener:
        url = f"http://{address_of(listener)}"
        environ = {**os.environ, "DEMO_SHOP_URL": url}
        async with running_stack(build_release(agent), options, log_to_file=True, environ=environ) as stack:
            with closing(Shop(options.data / "shop.db")) as shop:
                async with serving(shop_api(shop), listener):
                    yield stack, shop, url


async def show_demo(options: StackOptions, *, reset: bool) -> None:
    async with running_demo(options) as (stack, shop, url):
        if reset:
            shop.forget_refunds()
        shown = shop.refunds()

        def show_new_refunds() -> None:
            for refund in shop.refunds()[len(shown) :]:
                shown.append(refund)
                note("  shop: paid {amount} for {order_id} (refund {refund_id})".format(**refund), "green")

        note(f"Agent: {AGENT}\nHTTP API: {stack.url}/docs\nThe shop's refunds: {url}/refunds")
        note(_welcome(shop), style="")
        try:
            await Dialogue(stack, after_reply=show_new_refunds).run()
        finally:
            note(_account(shop), style="")


def _welcome(shop: Shop) -> str:
    lines = ["", "You are a customer of a little shop. Your orders:"]
    for order in ORDERS:
        reason = shop.why_not_returnable(order)
        verdict = f"no return: {reason}" if reason else "can be returned"
        lines.append(f"  {order.id}  {order.item:<18} {dollars(order.cents):>7}  {verdict}")
    returnable = next((order for order in ORDERS if not shop.why_not_returnable(order)), None)
    lines += [
        "",
        f'Try "I want to return my {returnable.item}", then "{returnable.id}", then "Yes please".'
        if returnable
        else "Nothing is left to return. `demo --reset` makes the shop forget its refunds.",
        'Or "Where is my order A-1003?", or "I want to speak to a person".',
    ]
    return "\n".join(lines)


def _account(shop: Shop) -> str:
    refunds = shop.refunds()
    lines = ["\n  {refund_id}  {order_id}  {amount}".format(**refund) for refund in refunds]
    return f"The shop shows {len(refunds)} refund{'' if len(refunds) == 1 else 's'}.{''.join(lines)}"
