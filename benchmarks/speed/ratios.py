"""The table of figures, and Playcall's ratios to its peers."""

from collections.abc import Iterator

from benchmarks.speed.contenders import CONTENDERS, TEMPORAL_PEERS
from benchmarks.speed.rows import Figures
from benchmarks.speed.targets import Target

COLUMNS = {
    "read_ms": "read ms",
    "read_cpu_ms": "its CPU ms",
    "read_first_ms": "first ms",
    "write_ms": "write ms",
    "per_second": "turns/s",
    "long_ms": "late ms",
    "early_kb": "early KB",
    "late_kb": "late KB",
    "one_deep_ms": "1 deep ms",
    "three_deep_ms": "3 deep ms",
}


def _named(*kinds: str) -> list[str]:
    return [name for name, contender in CONTENDERS.items() if contender.kind in kinds]


# A figure, those whose best it is set against, and the target for the ratio.
COMPARISONS = [
    ("read_ms", "read turn", _named(*TEMPORAL_PEERS), {"at_most": 0.5}),
    ("read_ms", "read turn", ["bare-local"], {}),
    ("write_ms", "write turn", _named("defaults"), {"at_most": 0.5}),
    ("write_ms", "write turn", ["bare-mixed"], {}),
    ("per_second", "turns a second", _named(*TEMPORAL_PEERS), {"at_least": 2}),
    ("per_second", "turns a second", ["langgraph"], {"at_least": 1}),
    ("long_ms", "late turn", _named(*TEMPORAL_PEERS), {"at_most": 0.2}),
    ("long_ms", "late turn", ["langgraph"], {"at_most": 1}),
]


def table(figures: Figures) -> str:
    columns = [column for column in COLUMNS if any(column in row for row in figures.values())]
    lines = [" " * 32 + "".join(f"{COLUMNS[column]:>11}" for column in columns)]
    for name, row in figures.items():
        cells = "".join(f"{row[column]:11.1f}" if column in row else " " * 11 for column in columns)
        note = f"  {row['long_stopped']} after {row['long_turns']} turns" if row.get("long_stopped") else ""
        lines.append(f"{CONTENDERS[name].title:32}{cells}{note}")
    return "\n".join(lines)


def ratios(figures: Figures) -> Iterator[Target]:
    """The targets are for the Python client, as that is how the peers are called."""
    for name in _named("playcall"):
        for what, value, bound in _ratios(figures.get(name, {}), figures):
            yield Target(f"{name}, {what}", value, **(bound if name == "playcall" else {}))


def _ratios(ours: dict[str, float], figures: Figures) -> Iterator[tuple[str, float, dict[str, float]]]:
    for figure, what, rivals, bound in COMPARISONS:
        theirs = {name: figures[name][figure] for name in rivals if figure in figures.get(name, {})}
        if figure == "long_ms":
            theirs = {name: ms for name, ms in theirs.items() if not figures[name]["long_stopped"]}
        if figure in ours and theirs:
            best = (max if figure == "per_second" else min)(theirs, key=theirs.__getitem__)
            yield f"{what} / {best}", ours[figure] / theirs[best], bound
    if "late_kb" in ours:
        yield "KB of history a turn, early", ours["early_kb"], {"at_most": 5}
        yield "KB of history a turn, late", ours["late_kb"], {"at_most": 5}
        yield "history a turn, late / early", ours["late_kb"] / ours["early_kb"], {}
    if "one_deep_ms" in ours:
        yield "three playbooks deep / one", ours["three_deep_ms"] / ours["one_deep_ms"], {"at_most": 1.1}
