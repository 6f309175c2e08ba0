"""Charts of how the agents and the desk have done, drawn on the server."""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response

from playcall.console import charts
from playcall.console.charts import Bar, Row, duration, share, short, whole
from playcall.console.web import Caller, page_router, render
from playcall.core.errors import BadInput
from playcall.engine.spending import Spending, in_dollars
from playcall.gateway.admin.overview import Breakdown, Figures, Percentiles, added_up
from playcall.gateway.auth.permissions import Permission
from playcall.store.search.overview import DAY, HOUR, Reason

pages = page_router(Permission.SEARCH)

PERIODS = {
    "24h": ("24 hours", 24, HOUR),
    "7d": ("7 days", 7, DAY),
    "30d": ("30 days", 30, DAY),
    "90d": ("90 days", 90, DAY),
}
REASONS = {
    Reason.CHOSEN: "The bot asked for a person",
    Reason.GAVE_UP: "The bot gave up",
    Reason.LIMIT: "A limit stopped the bot",
    Reason.UNKNOWN_WRITE: "A write's outcome was unknown",
    Reason.FAILED: "The model or the engine failed",
    Reason.LOST: "A workflow was lost",
    Reason.INCIDENT: "An operator had turned the bot off",
    Reason.APPROVAL: "A write needed approval",
    Reason.TAKEOVER: "A supervisor took over",
}
_STATES = ("OK", "CANCELLED", "ESCALATED", "FAILED")
_TOKENS = ("input", "cached", "output")


@pages.get("/overview")
async def overview(
    request: Request,
    playcall: Caller,
    period: Literal["24h", "7d", "30d", "90d"] = "24h",
    first: Annotated[date | None, Query(alias="from")] = None,
    last: Annotated[date | None, Query(alias="to")] = None,
    agent: str = "",
) -> Response:
    if first and last:
        since, until = _midnight(first), _midnight(last) + DAY
    elif first or last:
        raise BadInput("Give both the first and the last day.")
    else:
        _, count, span = PERIODS[period]
        until = (time.time() // span + 1) * span
        since = until - count * span
    figures = await playcall.overview.figures(since, until, agent)
    return render(
        request,
        "overview.html",
        figures=figures,
        periods={name: label for name, (label, _, _) in PERIODS.items()},
        period=None if first else period,
        first=first or datetime.fromtimestamp(since, UTC).date(),
        last=last or datetime.fromtimestamp(until - 1, UTC).date(),
        agent=agent,
        **_drawn(figures),
    )


def _midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()


def _drawn(figures: Figures) -> dict[str, Any]:
    form = "%a %H:00" if figures.span == HOUR else "%d %b"
    times = [datetime.fromtimestamp(start, UTC).strftime(form) for start in figures.starts]
    return {
        "headlines": _headlines(figures),
        "outcomes": _largest_first([_counted(*each, _STATES) for each in figures.outcomes.items()]),
        "handovers": _handovers(figures.handovers),
        "waits": _largest_first([_timed(*each) for each in figures.waits.items()]),
        "tools": _tools(figures),
        "latency": charts.timeline(list(map(_timed, times, figures.reply_latency)), duration),
        "tokens": charts.timeline(
            [_counted(*each, _TOKENS) for each in zip(times, figures.tokens_over_time, strict=True)], short
        ),
        "spenders": _largest_first([_spent(name, figures) for name in figures.tokens]),
    }


def _headlines(figures: Figures) -> list[tuple[str, str, str]]:
    alone, helped = (figures.conversations.get(name, 0) for name in ("ended_alone", "ended_helped"))
    tools, tokens = added_up(figures.tools.values()), added_up(figures.tokens.values())
    tickets, calls = added_up(figures.handovers.values()).total(), tools.total()
    return [
        ("Conversations", whole(figures.conversations.get("started", 0)), f"{whole(tickets)} tickets"),
        ("Ended without a person", share(alone, alone + helped), f"of {whole(alone + helped)} that ended"),
        *(
            (label, duration(times.median), f"median; p95 {duration(times.p95)}")
            for name, label in (("reply", "Reply time"), ("model", "Model call"))
            if (times := figures.latency.get(name))
        ),
        ("Tool errors", share(calls - tools["ok"], calls), f"of {whole(calls)} calls"),
        ("Tokens", short(tokens.total()), f"{short(tokens['output'])} of them output"),
        _cost(Spending.total(figures.cost.values()), figures.conversations.get("started", 0)),
    ]


def _cost(spending: Spending, conversations: int) -> tuple[str, str, str]:
    calls, unpriced, remark = spending.calls, spending.unpriced, ""
    if unpriced:
        remark = f"without {whole(unpriced)} of {whole(calls)} calls, which have no known price"
    elif calls and conversations:
        remark = f"{in_dollars(spending.dollars / conversations)} a conversation"
    return "Model cost", in_dollars(spending.dollars) if calls > unpriced else "\N{EN DASH}", remark


def _spent(playbook: str, figures: Figures) -> Row:
    label, values, cells = _counted(playbook or "Companion", figures.tokens[playbook], _TOKENS)
    return label, values, [*cells, str(figures.cost.get(playbook, "no known price"))]


def _handovers(handovers: Breakdown) -> list[Bar]:
    rows: list[Row] = []
    for reason, count in added_up(handovers.values()).items():
        where = max(handovers, key=lambda name: handovers[name].get(reason, 0))
        rows.append((REASONS[Reason(reason)], {"tickets": count}, [whole(count), where]))
    return _largest_first(rows)


def _tools(figures: Figures) -> list[Bar]:
    rows: list[Row] = []
    for name, statuses in sorted(figures.tools.items()):
        _, failures, cells = _counted(name, statuses, ("error", "unknown"))
        calls = sum(statuses.values())
        mean = duration(figures.tool_milliseconds[name] / calls)
        rows.append((name, failures, [*cells, whole(calls), mean]))
    return _largest_first(rows)


def _counted(label: str, counts: Mapping[str, int], series: Sequence[str]) -> Row:
    values = {name.lower(): counts.get(name, 0) for name in series}
    return label, values, list(map(whole, values.values()))


def _timed(label: str, times: Percentiles | None) -> Row:
    if times is None:
        return label, {}, ["", "", "0"]
    values = {"median": times.median, "p95": times.p95 - times.median}
    return label, values, [duration(times.median), duration(times.p95), whole(times.count)]


def _largest_first(rows: list[Row]) -> list[Bar]:
    return charts.bars(sorted(rows, key=lambda row: -sum(row[1].values())))
