"""Removes the reasoning that a model wrote into its text, which its server should have returned apart."""

import re
from typing import NamedTuple

_NAMES = "think|thinking|thoughts?|reasoning|scratchpad|analysis|reflection|(?:seed|mm):think"
_OPENING = (
    rf"(?i:<\s*(?:{_NAMES})\s*>|<\|(?:begin_of_thought|start_thinking)\|>)"
    r"|\[THINK\]|◁think▷|<\|channel>thought|<\|channel\|>analysis|<unused94>"
)
_CLOSING = (
    rf"(?i:</\s*(?:{_NAMES})\s*>|<\|(?:end_of_thought|end_thinking)\|>)"
    r"|\[/THINK\]|◁/think▷|<channel\|>|<\|channel\|>final<\|message\|>|<unused95>"
    r"|assistantfinal|\[BEGIN FINAL RESPONSE\]"
)
# Some models put these around the reply that follows their reasoning.
_WRAPPER = (
    r"(?i:</?(?:answer|response)>|<\|(?:start|end)_response\|>|<\|(?:begin|end)_of_solution\|>)"
    r"|\[END FINAL RESPONSE\]"
)
TAG = re.compile(f"(?P<opens>{_OPENING})|(?P<closes>{_CLOSING})|{_WRAPPER}")
LONGEST_TAG = 40

_QUOTES = "`'\"“‘«"
_IN_A_SENTENCE = re.compile(r"\w $")
_GOES_ON = re.compile(r" [a-z]|[.,?!]")


class CleanText(NamedTuple):
    text: str
    reasoned: bool = False
    unclosed: bool = False
    """The text ends inside reasoning."""
    began_inside: bool = False
    """A closing tag came with no opening one, which the server's chat template had put in the prompt."""


def without_reasoning(raw: str) -> CleanText:
    """Where it is unclear whether text is reasoning, it is taken to be."""
    kept: list[str] = []
    inside: list[str] = []
    start, reasoned, began_inside = 0, False, False
    for tag in TAG.finditer(raw):
        if inside:
            if tag["closes"]:
                start = tag.end()
                inside.pop()
            elif tag["opens"] and tag[0] not in inside:  # The same tag again is only being mentioned.
                inside.append(tag[0])
        elif not _is_quoted(raw, tag):
            # A closing tag out here ends reasoning that the template opened.
            began_inside |= bool(tag["closes"]) and not reasoned
            if tag["closes"]:
                kept.clear()
            else:
                kept.append(raw[start : tag.start()])
            start, inside = tag.end(), [tag[0]] if tag["opens"] else []
            reasoned |= bool(tag["opens"] or tag["closes"])
    text = "".join(kept) + ("" if inside else raw[start:])
    return CleanText(text.lstrip(), reasoned, bool(inside), began_inside)


def _is_quoted(raw: str, tag: re.Match[str]) -> bool:
    """As in "Type `<think>`" or "You wrote </think> there", where the reply speaks of the tag."""
    before, after = raw[max(tag.start() - 2, 0) : tag.start()], raw[tag.end() : tag.end() + 2]
    if before and after and before[-1] in _QUOTES and after[0] in _QUOTES + "”’»":
        return True
    return bool(_IN_A_SENTENCE.search(before) and _GOES_ON.match(after))
