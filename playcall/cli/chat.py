"""`playcall chat`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from playcall.cli.data_folder import DEFAULT_DATA
from playcall.cli.options import Data, Folder, Model, Port, StackOptions, Temporal, option
from playcall.core.errors import BadInput

if TYPE_CHECKING:
    from playcall.gateway.chat import TurnOptions
    from playcall.playbooks.release import Release

Assignments = Annotated[
    list[str] | None, option("NAME=VALUE", "Set a session parameter, trusted or not. May be repeated.")
]


def chat(
    directory: Folder = Path(),
    model: Model = None,
    conversation: Annotated[str | None, option("ID", "Carry on this conversation, or start it.")] = None,
    language: Annotated[str, option("TAG", "The conversation's language, such as de.")] = "",
    param: Assignments = None,
    port: Port = 0,
    data: Data = DEFAULT_DATA,
    temporal: Temporal = None,
) -> None:
    """Talk to an agent in the terminal, or pipe lines to it."""
    from playcall.cli.running import run

    async def talk() -> None:
        from playcall.cli.dialogue import Dialogue
        from playcall.cli.reloading import reloading_stack
        from playcall.cli.screen import note

        options = StackOptions(model, port, data, temporal)
        async with reloading_stack(directory, options, log_to_file=True) as (stack, release):
            opening = _opening(release, language, param or [])
            note(f"Talking to {release.agent.name}. Console: {stack.url}/console/")
            await Dialogue(stack, opening=opening).run(conversation)

    raise typer.Exit(run(talk()))


def _opening(release: "Release", language: str, assignments: list[str]) -> "TurnOptions":
    """What the first turn of each conversation carries."""
    declared = release.agent.parameters
    trusted: dict[str, Any] = {}
    parameters: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise BadInput(f"--param takes NAME=VALUE, and {assignment!r} has no `=`.")
        parameter = declared.get(name)
        try:
            value = json.loads(text) if parameter and parameter.type != "string" else text
        except ValueError:
            raise BadInput(f"--param {name} takes a value of type {declared[name].type}, as JSON.") from None
        (trusted if parameter and parameter.trusted else parameters)[name] = value
    return {"language": language, "parameters": parameters, "trusted": trusted}
