"""`playcall demo`."""

from typing import Annotated

import typer

from playcall.cli.data_folder import DEFAULT_DATA
from playcall.cli.options import Data, Model, Port, StackOptions, Temporal


def demo(
    model: Model = None,
    reset: Annotated[bool, typer.Option("--reset", help="Make the shop forget its refunds.")] = False,
    journey: Annotated[bool, typer.Option("--journey", help="Let a refund wait for its parcel.")] = False,
    port: Port = 0,
    data: Data = DEFAULT_DATA,
    temporal: Temporal = None,
) -> None:
    """Chat with the bundled agent of a little shop. Needs no key."""
    from playcall.cli.demo_stack import show_demo
    from playcall.cli.running import run

    raise typer.Exit(run(show_demo(StackOptions(model, port, data, temporal), reset=reset, journey=journey)))
