"""Numbers, dates and the like in a customer's text, with the values that Dialogflow gives them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from babel import Locale, UnknownLocaleError
from babel import numbers as cldr
from babel.core import get_global, parse_locale
from text_to_num import Token, alpha2digit, find_numbers

from playcall.core.expressions.values import (
    as_decimal,
    as_json_number,
    date_object,
    moment_object,
    time_object,
)

if TYPE_CHECKING:
    from dateparser.date import DateDataParser

_SPELT_IN = ("da", "de", "en", "es", "fr", "it", "nl", "pt")
_NUMERAL = re.compile(r"(?<![A-Za-z\d.,/:-])-?\d(?:[.,\u00a0\u202f]?\d){0,29}(?![A-Za-z\d]|[.,/:-]\d)")
_MINUS = re.compile(r"(?:\b(?:minus|negative|moins|menos|meno) |−)$", re.IGNORECASE)
_DIGITS = re.compile(r"(?<![A-Za-z\d])\d(?:[ -]?\d)*(?![A-Za-z\d])")
_EMAIL = r"(?<![\w.+'-])\w[\w.+'-]{0,63}@(?:[^\W_][\w-]{0,62}\.)+[^\W\d_]{2,}"
_URL = r"\b(?:https?://|www\.)[^\s<>\"]*[^\s<>\".,;:!?)]"
_ZIP = (
    r"(?<![\w-])(?:\d{5}(?:-\d{4})?|(?i:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d))(?![\w-])"
)
_CLOCK = re.compile(r"\d\s?(?:[:h]\s?\d|[ap]\.?m\b|h\b|uhr\b|時)", re.IGNORECASE)
_DATE_WORDS = 7
_DATE_CHARACTERS = 400


class CustomerText(NamedTuple):
    text: str
    language: str
    time_zone: str


class EntityMatch(NamedTuple):
    start: int
    end: int
    value: Any


Finder = Callable[[CustomerText], Iterator[EntityMatch]]


@lru_cache(maxsize=64)
def locale_of(language: str) -> Locale:
    tag = language.replace("-", "_")
    for candidate in (tag, tag.partition("_")[0]):
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(candidate)
    return Locale("en")


def _region(language: str) -> str:
    locale = locale_of(language)
    return locale.territory or parse_locale(get_global("likely_subtags")[locale.language])[1] or "US"


class _Word(Token):  # type: ignore[misc]
    def __init__(self, found: re.Match[str]) -> None:
        self.found = found

    def text(self) -> str:
        return self.found[0]


def _spelt(reading: CustomerText, *, ordinal: bool) -> Iterator[EntityMatch]:
    if (language := locale_of(reading.language).language) in _SPELT_IN:
        words: list[Any] = [_Word(found) for found in re.finditer(r"\w+(?:-\w+)*|\S", reading.text)]
        for number in find_numbers(words, language, 0):
            if number.is_ordinal == ordinal:
                value = int(number.value) if number.value.is_integer() else number.value
                yield EntityMatch(words[number.start].found.start(), words[number.end - 1].found.end(), value)


def _numbers(reading: CustomerText) -> Iterator[EntityMatch]:
    """In English `1,50` is no number: it is better to ask again than to guess at an amount."""
    text, found = reading.text, list(_spelt(reading, ordinal=False))
    for numeral in _NUMERAL.finditer(text):
        with suppress(cldr.NumberFormatError):
            decimal = cldr.parse_decimal(numeral[0], locale_of(reading.language), strict=True)
            found.append(EntityMatch(*numeral.span(), as_json_number(decimal)))
    numbers: list[EntityMatch] = []
    for start, end, value in sorted(found):
        if numbers and value in (100, 10**3, 10**6) and re.fullmatch(r" \D+", text[numbers[-1].end : end]):
            if start == numbers[-1].end + 1:
                start, _, times = numbers.pop()
                value = as_json_number(as_decimal(times) * value)
        elif minus := _MINUS.search(text, max(0, start - 10), start):
            start, value = minus.start(), -value
        numbers.append(EntityMatch(start, end, value))
    return iter(numbers)


def _integers(reading: CustomerText) -> Iterator[EntityMatch]:
    return (found for found in _numbers(reading) if isinstance(found.value, int))


def _ordinals(reading: CustomerText) -> Iterator[EntityMatch]:
    numerals = re.finditer(r"\b(\d{1,9})(?:st|nd|rd|th|er|ème|e|º|ª)\b", reading.text)
    found = (EntityMatch(*numeral.span(), int(numeral[1])) for numeral in numerals)
    return iter(sorted([*_spelt(reading, ordinal=True), *found]))


def _percentages(reading: CustomerText) -> Iterator[EntityMatch]:
    for start, end, value in _numbers(reading):
        if sign := re.match(r"\s?(?:%|per ?cent\b)", reading.text[end:]):
            yield EntityMatch(start, end + sign.end(), f"{value}%")


def _sequences(reading: CustomerText) -> Iterator[EntityMatch]:
    """Text, so that leading zeros stay."""
    text, language = reading.text, locale_of(reading.language).language
    spelt = language in _SPELT_IN and not re.search(r"\d", text)
    for found in _DIGITS.finditer(alpha2digit(text, language, 0) if spelt else text):
        digits = "".join(str(int(digit)) for digit in found[0] if digit.isdecimal())
        yield EntityMatch(*((0, len(text)) if spelt else found.span()), digits)


def _matches(pattern: str, reading: CustomerText) -> Iterator[EntityMatch]:
    return (EntityMatch(*found.span(), found[0]) for found in re.finditer(pattern, reading.text))


def _phones(reading: CustomerText) -> Iterator[EntityMatch]:
    from phonenumbers import Leniency, PhoneNumberFormat, PhoneNumberMatcher, format_number

    for found in PhoneNumberMatcher(reading.text, _region(reading.language), Leniency.POSSIBLE):
        yield EntityMatch(found.start, found.end, format_number(found.number, PhoneNumberFormat.E164))


@lru_cache(maxsize=64)
def _currencies(language: str) -> dict[str, str]:
    """Codes by symbol and name. A bare `dollars` is the region's own, or else the best known."""
    known = ("CHF", "INR", "MXN", "BRL", "AUD", "CAD", "JPY", "GBP", "EUR", "USD")
    locale, codes = locale_of(language), dict[str, str]()
    for code in (*known, *cldr.get_territory_currencies(_region(language))):
        names = [cldr.get_currency_name(code, count, locale).lower() for count in (1, 2)]
        words = [name.split()[-1 if locale.language in ("en", "de", "nl") else 0] for name in names]
        symbol = cldr.get_currency_symbol(code, locale).lower()
        codes |= dict.fromkeys([code.lower(), symbol, *names, *words], code)
    return codes


def _money(reading: CustomerText) -> Iterator[EntityMatch]:
    codes = _currencies(reading.language)
    unit = "|".join(map(re.escape, sorted(codes, key=len, reverse=True)))
    for start, end, amount in _numbers(reading):
        after = re.match(rf"\s?({unit})(?!\w)", reading.text[end:], re.IGNORECASE)
        before = re.search(rf"(?<!\w)({unit})\s?$", reading.text[:start], re.IGNORECASE)
        if (named := after or before) and (code := codes.get(named[1].lower())):
            span = before.start() if before else start, end + (after.end() if after else 0)
            yield EntityMatch(*span, {"amount": amount, "currency": code})


@lru_cache(maxsize=64)
def _date_parser(language: str, time_zone: str, prefer: str) -> "DateDataParser":
    from dateparser.data import language_locale_dict
    from dateparser.date import DateDataParser

    locale = locale_of(language)
    base = locale.language if locale.language in language_locale_dict else "en"
    tag = f"{base}-{locale.territory}"
    settings: Any = {
        "TIMEZONE": time_zone,
        "RETURN_TIME_AS_PERIOD": True,
        "PREFER_DATES_FROM": prefer,
        "PARSERS": ["relative-time", "absolute-time"],
    }
    return DateDataParser(locales=[tag if tag in language_locale_dict[base] else base], settings=settings)


def _moments(reading: CustomerText, prefer: str, *unwanted: str) -> Iterator[tuple[int, int, datetime, bool]]:
    """The longest runs of words that name a day or a time, and whether they name a time."""
    parser = _date_parser(reading.language, reading.time_zone, prefer)
    words = list(re.finditer(r"[^\s,;!?()]*[^\s,;!?().]", reading.text[:_DATE_CHARACTERS]))
    first = 0
    while first < len(words):
        for last in reversed(range(first, min(first + _DATE_WORDS, len(words)))):
            start, end = words[first].start(), words[last].end()
            text = reading.text[start:end]
            # "we", "sat" and "2" parse as days, but rarely mean one.
            longest = max(map(len, re.findall(r"\w+", text)), default=0)
            vague = text.isascii() and len(words) > 1 and longest < 4
            if re.fullmatch(r"[\d.]{1,5}|[\d, ]+", text) or (vague and not re.search(r"\d", text)):
                continue
            data = parser.get_date_data(text)
            if data.date_obj and data.period not in ("month", "year", *unwanted):
                yield start, end, data.date_obj, data.period == "time" or bool(_CLOCK.search(text))
                first = last
                break
        first += 1


def _dates(prefer: str, reading: CustomerText) -> Iterator[EntityMatch]:
    found = _moments(reading, prefer, "time")
    return (EntityMatch(start, end, date_object(moment)) for start, end, moment, _ in found)


def _times(reading: CustomerText) -> Iterator[EntityMatch]:
    found = _moments(reading, "future")
    return (EntityMatch(start, end, time_object(moment)) for start, end, moment, timed in found if timed)


def _date_times(prefer: str, reading: CustomerText) -> Iterator[EntityMatch]:
    for start, end, moment, timed in _moments(reading, prefer):
        yield EntityMatch(start, end, moment_object(moment) if timed else date_object(moment))


FINDERS: dict[str, Finder] = {
    "sys.number": _numbers,
    "sys.number-integer": _integers,
    "sys.cardinal": _integers,
    "sys.ordinal": _ordinals,
    "sys.percentage": _percentages,
    "sys.number-sequence": _sequences,
    "sys.unit-currency": _money,
    "sys.email": partial(_matches, _EMAIL),
    "sys.url": partial(_matches, _URL),
    "sys.zip-code": partial(_matches, _ZIP),
    "sys.phone-number": _phones,
    "sys.date": partial(_dates, "future"),
    "sys.past-date": partial(_dates, "past"),
    "sys.time": _times,
    "sys.date-time": partial(_date_times, "future"),
    "sys.past-date-time": partial(_date_times, "past"),
}


def as_typed(entity: str, text: str) -> Any:
    """The value of an entity that has no finder, in the shape that Dialogflow gives it."""
    if entity == "sys.person":
        return {"name": text, "original": text}
    if entity == "sys.location":
        place = re.fullmatch(r"([^\d,]+),\s*([^\d,]+?)\.?", text)
        return {"original": text} | ({"city": place[1].strip(), "admin-area": place[2]} if place else {})
    return text
