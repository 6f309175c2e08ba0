"""From the text of an expression to its tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from playcall.core.errors import DefinitionError
from playcall.core.expressions.functions import FUNCTIONS, arity

if TYPE_CHECKING:
    from lark import Lark, Tree

MAX_LENGTH = 4000
MAX_DEPTH = 32

WORD = r"[A-Za-z0-9_]+(?:-[A-Za-z0-9_]+)*"
STEPS = rf"(?:\.{WORD}|\[\d{{1,9}}\])*"
QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
ROOTS = (
    "session",
    "page",
    "flow",
    "intent",
    "request",
    "playbook",
    "last-action",
    "next-action",
    "last-user-utterance",
    "last-agent-utterance",
)

# OR binds tighter than AND, as in Google's filter languages. Since most readers expect the opposite, a mix
# without brackets is refused, and only `bracketed` relies on this order.
_GRAMMAR = rf"""
?start: all
?all: any (_AND any)*
?any: term (_OR term)*
?term: _NOT term -> negation
     | value OPERATOR value -> comparison
     | value
?value: "(" all ")" -> group
      | FUNCTION "(" [value ("," value)*] ")" -> call
      | "[" [value ("," value)*] "]" -> items
      | (REFERENCE | NUMBER | STRING | NAME) -> atom
_AND.3: /AND(?![\w.-])/i | "&&"
_OR.3: /OR(?![\w.-])/i | "||"
_NOT.3: /NOT(?![\w.-])/i
FUNCTION.2: /\$sys\.func\.\w+/
NUMBER.2: /-?\d{{1,30}}(\.\d+)?(?![\w.-])/
REFERENCE: /\${WORD}{STEPS}/
NAME: /\w[\w-]*{STEPS}/
STRING: /{QUOTED}/
OPERATOR: "==" | "!=" | "<=" | ">=" | "=" | "<" | ">" | ":"
%ignore /\s+/
"""
_CONSTANTS = {"true": True, "false": False, "null": None}


class ExpressionError(DefinitionError):
    """The text is not an expression."""


@dataclass(frozen=True, slots=True)
class Constant:
    value: Any


@dataclass(frozen=True, slots=True)
class Lookup:
    """A `$reference` or a bare name."""

    text: str
    path: tuple[str | int, ...]

    @property
    def bare(self) -> bool:
        return not self.text.startswith("$")


@dataclass(frozen=True, slots=True)
class Operation:
    operator: str
    """`all`, `any`, `negation`, `items`, a comparison's sign or a function's name."""
    operands: tuple["Node", ...]
    text: str


Node = Constant | Lookup | Operation


@dataclass(frozen=True, slots=True)
class Expression:
    root: Node

    @property
    def nodes(self) -> list[Node]:
        return list(_walk(self.root))

    @property
    def lookups(self) -> list[Lookup]:
        return [node for node in self.nodes if isinstance(node, Lookup)]

    @property
    def names(self) -> set[str]:
        """The first part of each bare name."""
        return {str(lookup.path[0]) for lookup in self.lookups if lookup.bare}


def _walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Operation):
        for operand in node.operands:
            yield from _walk(operand)


@lru_cache(maxsize=4096)
def parse(source: str) -> Expression:
    return Expression(_Builder(source).node(_tree(source), 0))


def bracketed(source: str) -> str:
    """A Dialogflow condition, with the brackets that it implies where it mixes AND with OR."""
    bare = [or_ for and_ in _tree(source).find_data("all") for or_ in and_.children if or_.data == "any"]
    marks = [mark for or_ in bare for mark in ((or_.meta.start_pos, "("), (or_.meta.end_pos, ")"))]
    for position, mark in sorted(marks, reverse=True):
        source = source[:position] + mark + source[position:]
    return source


def lookup_of(text: str) -> Lookup:
    steps = re.findall(r"\[(\d+)\]|([^.\[$]+)", text)
    return Lookup(text, tuple(int(index) if index else name for index, name in steps))


@cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", propagate_positions=True, maybe_placeholders=False)


def _tree(source: str) -> "Tree[Any]":
    from lark import UnexpectedInput, UnexpectedToken

    if len(source) > MAX_LENGTH:
        raise ExpressionError(f"an expression has at most {MAX_LENGTH} characters, not {len(source)}")
    try:
        return _parser().parse(source)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise ExpressionError(f"`{source}` ends too early") from None
        at = error.pos_in_stream or 0
        raise ExpressionError(
            f"cannot read `{source[at : at + 20]}` at column {at + 1} of `{source}`",
            mend='Compare with = != < <= > >= or :, join with AND or OR, and put text in straight "quotes".',
        ) from None


@dataclass(frozen=True)
class _Builder:
    source: str

    def refuse(self, tree: "Tree[Any]", problem: str, mend: str = "") -> ExpressionError:
        return ExpressionError(
            f"{problem}, at column {tree.meta.start_pos + 1} of `{self.source}`", mend=mend
        )

    def node(self, tree: "Tree[Any]", depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise self.refuse(tree, f"an expression nests at most {MAX_DEPTH} deep")
        operator, children = str(tree.data), list(tree.children)
        if operator == "atom":
            return self.atom(tree)
        if operator == "comparison":
            operator = str(children.pop(1)).replace("==", "=")
        elif operator == "call":
            operator = str(children.pop(0)).removeprefix("$sys.func.").upper()
            self.check_call(tree, operator, len(children))
        elif operator == "all" and any(child.data == "any" for child in children):
            raise self.refuse(tree, "AND is mixed with OR", "Add brackets to say which comes first.")
        operands = [self.node(child, depth + 1) for child in children]
        if operator == "group":
            return operands[0]
        # Dialogflow quotes the condition of IF. Only a literal is read as one, never a customer's text.
        if operator == "IF" and isinstance(test := operands[0], Constant) and isinstance(test.value, str):
            operands[0] = _Builder(test.value).node(_tree(test.value), depth + 1)
        return Operation(operator, tuple(operands), self.source[tree.meta.start_pos : tree.meta.end_pos])

    def check_call(self, tree: "Tree[Any]", name: str, given: int) -> None:
        if name not in FUNCTIONS:
            raise self.refuse(tree, f"there is no function {name}", f"Use one of: {', '.join(FUNCTIONS)}.")
        least, most = arity(name)
        if given < least or (most is not None and given > most):
            wanted = f"at least {least}" if most is None else least if least == most else f"{least} to {most}"
            raise self.refuse(tree, f"{name} takes {wanted} arguments, not {given}")

    def atom(self, tree: "Tree[Any]") -> Node:
        token: Any = tree.children[0]
        kind, text = token.type, str(token)
        if kind == "NUMBER":
            return Constant(float(text) if "." in text else int(text))
        if kind == "STRING":
            # Other backslashes stay, for regular expressions.
            return Constant(re.sub(r"""\\(["'\\n])""", lambda found: found[1].replace("n", "\n"), text[1:-1]))
        if text.lower() in _CONSTANTS:
            return Constant(_CONSTANTS[text.lower()])
        lookup = lookup_of(text)
        if not lookup.bare and lookup.path[0] not in ROOTS:
            raise self.refuse(
                tree, f"there is no ${lookup.path[0]}", f"A session parameter is $session.params.{text[1:]}."
            )
        return lookup
