"""What the commands that run many conversations and report on them share."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from playcall.cli.options import option
from playcall.core.errors import BadInput

_QUIET_SECONDS = 15
"""Between lines of progress, where there is no terminal to show a bar."""

AtOnce = Annotated[int, option("N", "How many conversations run at the same time.", min=1, max=256)]


def check_writable(path: Path | None) -> None:
    """Before the work, so that a mistyped folder does not cost its results."""
    if path and not (path.parent.is_dir() and os.access(path if path.exists() else path.parent, os.W_OK)):
        raise BadInput(f"{path} cannot be written. Does its folder exist?")


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.progress import MofNCompleteColumn, Progress

    from playcall.cli.screen import aside, note

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=aside, transient=True, disable=not aside.is_terminal) as bar:
        task, told = bar.add_task(title, total=total), time.monotonic()

        def advance() -> None:
            nonlocal told
            bar.advance(task)
            if bar.disable and time.monotonic() - told > _QUIET_SECONDS:
                told = time.monotonic()
                note(f"{title}: {bar.tasks[0].completed:,.0f} of {total:,}")

        yield advance


def say(text: str, style: str = "") -> None:
    from rich import get_console

    from playcall.cli.screen import plain

    get_console().print(plain(text, style), soft_wrap=True)
