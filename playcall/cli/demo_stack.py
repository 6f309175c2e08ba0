"""The demo: the shop and its agent on the embedded stack, and what a newcomer is told about them."""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from itertools import count
from pathlib import Path

import playcall.demo
from playcall.authoring.folder import build_release
from playcall.cli import data_folder
from playcall.cli.dialogue import Dialogue
from playcall.cli.options import StackOptions
from playcall.cli.screen import note
from playcall.cli.serving import address_of, listen, serving
from playcall.cli.stack import Stack, running_stack
from playcall.core.errors import NotFound
from playcall.demo.api import shop_api
from playcall.demo.shop import ORDERS, Shop, dollars
from playcall.playbooks.release import release_id

AGENT = Path(playcall.demo.__file__).with_name("agent")
JOURNEY = AGENT.with_name("journey")


@asynccontextmanager
async def running_demo(options: StackOptions, agent: Path) -> AsyncIterator[tuple[Stack, Shop, str]]:
    """Gives the stack, the shop and the shop's URL."""
    release = build_release(agent)
    with listen() as listener:
        url = f"http://{address_of(listener)}"
        environ = {**os.environ, "DEMO_SHOP_URL": url}
        async with running_stack(release, options, folder=agent, log_to_file=True, environ=environ) as stack:
            with closing(Shop(options.data / "shop.db")) as shop:
                async with serving(shop_api(shop), listener):
                    yield stack, shop, url


def _own_copy(copy: Path, *layers: Path) -> Path:
    """The console edits a copy. One that nobody has edited is made again when the bundled agent changes."""
    stamp, bundled = copy / ".copied", _files(*layers)
    with data_folder.claimed(copy.parent):
        copied = stamp.read_text(encoding="utf-8") if stamp.exists() else None
        if copied and copied == release_id(_files(copy)) != release_id(bundled):
            shutil.rmtree(copy)
        if not copy.exists():
            # Not `copytree`, since an installed package may be read-only.
            for file, content in bundled.items():
                (copy / file).parent.mkdir(parents=True, exist_ok=True)
                (copy / file).write_bytes(content)
            stamp.write_text(release_id(bundled), encoding="utf-8")
    return copy


def _files(*layers: Path) -> dict[str, bytes]:
    """A file of a later layer replaces that of an earlier one."""
    paths = ((layer, path) for layer in layers for path in layer.rglob("[!.]*") if path.is_file())
    return {path.relative_to(layer).as_posix(): path.read_bytes() for layer, path in paths}


async def show_demo(options: StackOptions, *, reset: bool, journey: bool) -> None:
    name, layers = ("demo-journey", [AGENT, JOURNEY]) if journey else ("demo-agent", [AGENT])
    agent = _own_copy(options.data / name, *layers)
    async with running_demo(options, agent) as (stack, shop, url):
        if reset:
            shop.forget_refunds()
        shown = shop.refunds()

        def show_new_refunds() -> None:
            for refund in shop.refunds()[len(shown) :]:
                shown.append(refund)
                note("  shop: paid {amount} for {order_id} (refund {refund_id})".format(**refund), "green")

        note(f"Agent: {agent} (a copy to edit; delete it to start afresh)")
        note(f"HTTP API: {stack.url}/docs\nThe shop's refunds: {url}/refunds")
        note(f"Console: {stack.url}/console/", style="")
        note(_welcome(shop), style="")
        conversation = await _last_journey(stack) if journey else None
        if journey:
            leave = "Quit and come back if you like"
            note(f"The refund waits for the parcel. {leave}, then type /event parcel_arrived", style="")
        try:
            await Dialogue(stack, after_reply=show_new_refunds).run(conversation)
        finally:
            note(_refund_summary(shop), style="")


async def _last_journey(stack: Stack) -> str:
    """The conversation of an earlier run, if the bot still has it, or else a new one."""
    for number in count(1):
        try:
            if (await stack.playcall.conversation(f"journey-{number}")).owner == "bot":
                break
        except NotFound:
            break
    return f"journey-{number}"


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


def _refund_summary(shop: Shop) -> str:
    refunds = shop.refunds()
    lines = ["\n  {refund_id}  {order_id}  {amount}".format(**refund) for refund in refunds]
    return f"The shop shows {len(refunds)} refund{'' if len(refunds) == 1 else 's'}.{''.join(lines)}"
