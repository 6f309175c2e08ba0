"""Plain columns and JSON, for the commands that list things."""

import time
from collections.abc import Iterable

import typer


def one_line(text: str) -> str:
    from playcall.cli.screen import plain

    return " ".join(plain(text).plain.splitlines())


def print_table(records: Iterable[object], columns: str) -> None:
    """Each column is an attribute, or `heading=attribute`. Nothing is wrapped or cut, so that ids can be copied."""
    from rich.cells import cell_len, set_cell_size

    headings = [column.partition("=")[0].upper() for column in columns.split()]
    names = [column.rpartition("=")[2] for column in columns.split()]
    cells = [headings, *([_cell(getattr(record, name)) or "-" for name in names] for record in records)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.secho("  ".join(map(set_cell_size, row, widths)).rstrip(), bold=row is headings)


def _cell(value: object) -> str:
    """Every float in these tables is a time."""
    if value is None or isinstance(value, float):
        return utc_time(value)
    return one_line(",".join(value) if isinstance(value, tuple) else str(value))


def print_json(value: object) -> None:
    import msgspec

    typer.echo(msgspec.json.format(msgspec.json.encode(value)))


def utc_time(seconds: float | None) -> str:
    return "" if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
