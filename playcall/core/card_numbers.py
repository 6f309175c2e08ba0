"""Finds payment card numbers in text."""

import re
from collections.abc import Iterator

_GAP = r"[\s._/\u2010-\u2015\u2212\u200b-\u200f-]"
_RUN = re.compile(rf"\d(?:{_GAP}{{0,3}}\d){{13,}}+")
_RUN_IN_JSON = re.compile(rf"\d(?:(?:{_GAP}|\\[nrt]){{0,3}}\d){{13}}")
_GROUP = re.compile(r"\d+")
# Luhn alone passes one number in ten. The issuers' prefixes and lengths rule out most other long numbers.
_ISSUED = re.compile(
    r"""  4 \d{15} (\d{3})?                          # Visa
        | (5[0-8] | 2[2-7] | 8[12] | 9[78]) \d{14}   # Mastercard, Maestro, Mir, RuPay, Troy, Humo
        | 3[47] \d{13}                               # American Express
        | 3[0689] \d{12} (\d{2})?                    # Diners Club
        | (35 | 6\d) \d{14,17}                       # JCB, Discover, UnionPay, Maestro
    """,
    re.VERBOSE,
)
_DOUBLED = (0, 2, 4, 6, 8, 1, 3, 5, 7, 9)
_SHORTEST, _LONGEST = 14, 19
_MAX_SMALL_GROUPS = 40


def may_hold_card(json: bytes) -> bool:
    """A quick test that spares most documents from being parsed."""
    return _RUN_IN_JSON.search(json.decode(errors="replace")) is not None


def find_cards(text: str) -> Iterator[tuple[int, int, str]]:
    """Start, end and digits. A card may have other numbers around it, such as its expiry date."""
    for run in _RUN.finditer(text):
        groups = list(_GROUP.finditer(text, run.start(), run.end()))
        for first, opening in enumerate(groups):
            if len(groups) > _MAX_SMALL_GROUPS and len(opening[0]) < 4:  # A list of numbers, not a card.
                continue
            digits = ""
            for group in groups[first : first + _LONGEST]:
                if len(digits) + len(group[0]) > _LONGEST:
                    break
                digits += str(int(group[0])).zfill(len(group[0]))  # In ASCII, from any script.
                if len(digits) >= _SHORTEST and _ISSUED.fullmatch(digits) and passes_luhn(digits):
                    yield opening.start(), group.end(), digits


def passes_luhn(digits: str) -> bool:
    return (sum(map(int, digits[::-2])) + sum(_DOUBLED[int(digit)] for digit in digits[-2::-2])) % 10 == 0
