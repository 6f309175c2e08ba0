"""Plain columns and JSON, for the commands that list things."""

import time
from collections.abc import Iterable, Sequence

import typer


def one_line(text: str) -> str:
    from playcall.cli.screen import plain

    return " ".join(plain(text).plain.splitlines())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Nothing is wrapped or cut, so that ids can be copied and lines piped."""
    from rich.cells import cell_len, set_cell_size

    cells = [headings, *([one_line(cell) or "-" for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.secho("  ".join(map(set_cell_size, row, widths)).rstrip(), bold=row is headings)


def print_json(value: object) -> None:
    import msgspec

    typer.echo(msgspec.json.format(msgspec.json.encode(value)))


def moment(seconds: float | None) -> str:
    return "" if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
