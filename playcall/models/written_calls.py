"""Finds a function call that a model wrote into its text, in any of the many ways in which models do that."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from playcall.core.model_messages import Function

_PUNCTUATION = re.compile(r"[<{\[(`=:]")
_MARKUP = re.compile(
    r"<[|｜]*(?:\w+:)?(?:(?:start_)?(?:tool|function)[_▁]?(?:call|use|code)|function=|invoke |python_tag|DSML)"
    r"|\[TOOL_(?:CALLS|REQUEST)\]|```tool_|(?:<\|channel\|>commentary )?to=functions\."
    r"""|["']name["']\s{0,9}:\s{0,9}["'][^"']{0,99}["']\s{0,9},\s{0,9}["'](?:arguments|parameters)["']\s{0,9}:""",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"""\b(?:name|function|tool|action|command|call|\w+_name)["']?\s*[:=]\s*(["']?)(?:\w+[.:])?$""", re.I
)
_ARGUMENTS = re.compile(
    r"""["']?(?:\s*:?\s*\{|\s*,?\s*["']?(?:arguments|args|parameters|(?:action.)?input)\b)""", re.I
)
# "refund(s)" is a plural, and "search()" may be the name of a method.
_BRACKET = re.compile(r"\((?!e?s\)|\))|\[(?!\d)|\{")
_KEY = re.compile(r"""[^{.!?]{0,30}\{\s*["']?([\w-]+)["']?\s*:""")
_LEAD = re.compile(
    r"```|\[\s*(?=[{A-Za-z_])|\{|<(?!https?:)|^(?:action|name|function|tool|call)\s*:", re.I | re.M
)
_NEAR = 200
_MAX_MENTIONS = 200


def written_call(text: str, functions: Sequence[Function]) -> tuple[int, str] | None:
    """Where in the text a call begins, and the function's name if that can be told."""
    if not (functions and _PUNCTUATION.search(text)):
        return None
    mentions = list(_mentions(text, functions))
    found = [mention.start() for mention, function in mentions if _is_call(text, mention, function)][:1]
    found += [markup.start()] if (markup := _MARKUP.search(text)) else []
    if not found:
        return (0, name) if (name := _with_these_arguments(text, functions)) else None
    # The call begins at the bracket, fence or label that leads up to what was recognised.
    lead = _LEAD.search(text, max(min(found) - _NEAR, 0), min(found) + 1)
    start = lead.start() if lead else min(found)
    return start, next((function.name for mention, function in mentions if mention.start() >= start), "")


def _mentions(text: str, functions: Sequence[Function]) -> Iterator[tuple[re.Match[str], Function]]:
    by_name = {function.name: function for function in functions if function.name in text}
    if by_name:
        names = re.finditer(rf"(?<![\w-])(?:{'|'.join(map(re.escape, by_name))})(?![\w-])", text)
        yield from ((name, by_name[name[0]]) for name, _ in zip(names, range(_MAX_MENTIONS), strict=False))


def _is_call(text: str, mention: re.Match[str], function: Function) -> bool:
    """A name such as `refund` is also a word, so it takes more than that to make a call."""
    before, after = (
        text[max(mention.start() - 40, 0) : mention.start()],
        text[mention.end() : mention.end() + _NEAR],
    )
    is_word = function.name.isalpha() and function.name.islower()
    if before.endswith("<") or _BRACKET.match(after):
        return True
    if after.startswith("()") and (not is_word or not before.rpartition("\n")[2].strip(" `[")):
        return True
    if (label := _LABEL.search(before)) and (label[1] or not is_word or _ARGUMENTS.match(after)):
        return True
    key = _KEY.match(after)
    return bool(key and key[1] in function.parameters.get("properties", ()))


def _with_these_arguments(text: str, functions: Sequence[Function]) -> str:
    """The function whose arguments are the whole of the text."""
    with suppress(msgspec.DecodeError, RecursionError):
        keys = msgspec.json.decode(text.strip().strip("`").removeprefix("json"), type=dict).keys()
        for function in functions:
            schema = function.parameters
            if keys and set(schema.get("required", ())) <= keys <= schema.get("properties", {}).keys():
                return function.name
    return ""
