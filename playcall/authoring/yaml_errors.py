"""Names the cause of a YAML syntax error, which is mostly prose written without quotes or a `|`."""

import re

import yaml

QUOTE_IT = "If it is text, put it in straight quotes, or write `|` after the key and indent the text below."
BLOCK_KEYS = ("steps", "instructions", "goal")
"""Keys whose text is often a list."""

_BARE_BLOCK = re.compile(rf"({'|'.join(BLOCK_KEYS)}):\s*(#.*)?$")
_VALUE = re.compile(r"\s*(?:(?:- +)*[\w-]+: +|- +(?=[{\[]))(.*)")
_TOP_KEY = re.compile(r"[\w-]+:(\s|$)")
_LINE_STARTS = {
    r" *\t": ("The line is indented with a tab, which YAML forbids.", "Indent with spaces."),
    "<{7}|={7}|>{7}": ("The file holds a merge conflict.", "Resolve it and delete its markers."),
    "```": ("This is a Markdown code fence.", "Delete it, and the one that closes it."),
}


def missing_bar(key: str) -> tuple[str, str]:
    return (
        f"`{key}` is a block of text, but the `|` after `{key}:` is missing, so YAML reads it as data.",
        f"Write `{key}: |` and indent the lines below it.",
    )


def explain_syntax(error: yaml.MarkedYAMLError, lines: list[str]) -> tuple[int, str, str]:
    """The line, message and fix for a file that does not parse."""
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    places = [min(mark.line, len(lines) - 1) for mark in marks] or [0]
    here = places[0]
    for index in places:
        for start, explanation in _LINE_STARTS.items():
            if re.match(start, lines[index]):
                return index + 1, *explanation
    top = next((index for index in range(here, -1, -1) if _TOP_KEY.match(lines[index])), 0)
    if found := _BARE_BLOCK.match(lines[top]):
        return top + 1, *missing_bar(found[1])
    if top == here - 1 and re.fullmatch(r"[\w-]+: +[|>][-+]?\s*", lines[top]):
        return here + 1, "The text below a `|` is not indented.", "Indent each of its lines by two spaces."
    context = error.context or ""
    if "nesting depth" in (error.problem or ""):
        return here + 1, "Values are nested too deep.", "Flatten them."
    if "quoted scalar" in context:
        if context.startswith("while parsing"):
            message = "Inside double quotes, YAML takes a backslash for an escape."
            return here + 1, message, "Use single quotes, and write characters as they are."
        return places[-1] + 1, "A quote opens here and never closes.", "Close it, or use a `|` block."
    for index in places if "flow" in context else places[:1]:
        if cause := _cause(lines[index]):
            return index + 1, cause, QUOTE_IT
    if "simple key" in context:
        message = "YAML expects `key: value` on this line."
        fix = "Put a space after the colon, or indent the line if it goes on a text."
        return places[-1] + 1, message, fix
    where = f" ({context} that starts on line {places[-1] + 1})" if context else ""
    fix = "Line the key or `-` up with its neighbours, and close every bracket and quote."
    return here + 1, f"This is not valid YAML: {error.problem}{where}.", fix


def _cause(line: str) -> str:
    if not (found := _VALUE.match(line)) or not (value := found[1][:2000].strip()):
        return ""
    first = value[0]
    if first in "{[":
        if " #" in value:
            return "YAML takes ` #` for the start of a comment, which cuts the line short."
        if "${" in value:
            return "Inside brackets, YAML takes the braces of a reference for data."
        if colon := re.search(r""": [^,{}\[\]"']*?([^\s,{}\[\]"']{1,40}:) """, value):
            return f"YAML takes the colon in `{colon[1]}` for the end of a key."
        if first == "[" and "]" in value and not value.endswith("]"):
            return "YAML takes a text that starts with `[` for a list."
        return ""
    if first in "\"'":
        closed = re.fullmatch(r"""("([^"\\]|\\.)*"|'([^']|'')*')(\s+#.*)?""", value)
        return "" if closed else f"The text starts with {first}, so YAML ends it at the next {first}."
    if re.fullmatch(r"[|>][-+\d]*(\s+#.*)?|&\S+", value):
        return ""
    if first in "@`%*&!|>,]}" or value[:2] in ("- ", "? "):
        return f"YAML gives a special meaning to `{first}` at the start of a text."
    if colon := re.search(r"\S{0,40}:(?=\s|$)", value):
        return f"YAML takes the colon in `{colon[0]}` for the end of a key."
    return ""
