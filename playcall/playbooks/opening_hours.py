"""A queue's opening hours, in the local time of its time zone."""

import math
import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from playcall.core.records import Record

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY = 1440
HORIZON = 400
"""Days beyond which a queue that has not opened counts as closed for good."""
_DASH = re.compile(r"\s*[-–—]\s*")
_CLOCK = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])|(24):(00)")

Span = tuple[float, float]


def parse_days(text: str) -> list[int]:
    """`mon-wed, sat` gives 0, 1, 2 and 5."""
    days = []
    for part in text.lower().split(","):
        words = _DASH.split(part.strip())
        ends = [n for word in words for n, day in enumerate(DAYS) if len(word) > 2 and day.startswith(word)]
        if len(ends) != len(words) or len(ends) > 2:
            raise ValueError(f"{text!r} names no days; write such as mon, mon-fri or `sat, sun`")
        days += [(ends[0] + count) % 7 for count in range((ends[-1] - ends[0]) % 7 + 1)]
    return days


def parse_spans(text: str) -> list[tuple[int, int]]:
    """Minutes from midnight. A span such as `22:00-06:00` ends on the next day."""
    spans = []
    for part in text.split(",") if text.strip().lower() != "closed" else ():
        clocks = [_CLOCK.fullmatch(end) for end in _DASH.split(part.strip())]
        ends = [int(clock[1] or 24) * 60 + int(clock[2] or 0) for clock in clocks if clock]
        if len(clocks) != 2 or len(ends) != 2 or ends[0] in (ends[1], DAY):
            raise ValueError(f"{text!r} is no span of time; write such as 09:00-17:00, 00:00-24:00 or closed")
        spans.append((ends[0], ends[1] + DAY * (ends[1] < ends[0])))
    return spans


class Hours(Record, frozen=True, kw_only=True):
    zone: str = "UTC"
    week: tuple[tuple[tuple[int, int], ...], ...] = ()
    """The spans of each day from Monday on, in order. Without any days, all of every day."""
    holidays: tuple[date, ...] = ()

    def spans(self, since: float) -> Iterator[Span]:
        """When the queue is open from `since` on, in order and without overlap."""
        if not (self.week or self.holidays):
            yield since, math.inf
            return
        zone = ZoneInfo(self.zone)
        today = datetime.fromtimestamp(since, zone).date()
        for day in (today + timedelta(days=count) for count in range(-1, HORIZON)):
            if day in self.holidays:
                continue
            midnight = datetime.combine(day, time(), zone)
            for span in self.week[day.weekday()] if self.week else ((0, DAY),):
                opens, closes = ((midnight + timedelta(minutes=end)).timestamp() for end in span)
                if closes > max(opens, since):
                    yield max(opens, since), closes
                    since = closes

    def opening(self, since: float) -> float:
        """The first moment from `since` on at which the queue is open."""
        return next((opens for opens, _ in self.spans(since)), math.inf)

    def is_open(self, moment: float) -> bool:
        return self.opening(moment) == moment

    def closures(self, since: float) -> Iterator[Span]:
        for opens, closes in self.spans(since):
            if opens > since:
                yield since, opens
            since = closes
        if self.week and not any(self.week):
            yield since, math.inf

    def after(self, since: float, seconds: float) -> float:
        """The moment at which the queue will have been open for `seconds`, counting from `since`."""
        for opens, closes in self.spans(since):
            if seconds <= closes - opens:
                return opens + seconds
            seconds -= closes - opens
        return math.inf
