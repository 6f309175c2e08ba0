"""A data store's own filter, filled from the session and out of the model's reach."""

import math
from collections.abc import Iterator

from playcall.core.errors import DefinitionError
from playcall.core.languages import base_of, plain_tag
from playcall.knowledge.documents import Document
from playcall.playbooks.definitions.knowledge import DataStoreTool
from playcall.playbooks.filters import AnyOf, Between, Filter, filter_error, measure, parse_filter, tests_of
from playcall.playbooks.tree import value_at
from playcall.tools.protocol import CallContext, ToolError

LANGUAGE = "conversation.language"


def parameters_of(text: str) -> frozenset[str]:
    """The session parameters that a filter reads."""
    names: dict[str, int] = {}
    if text:
        parse_filter(text, lambda name: names.setdefault(name, 0))
    return frozenset(name.split(".")[0] for name in names if name != LANGUAGE)


def bound_tests(text: str) -> list[tuple[AnyOf | Between, bool]]:
    return list(tests_of(parse_filter(text, lambda name: 0))) if text else []


def check_filter(text: str, documents: list[Document]) -> Iterator[DefinitionError]:
    """Checks a filter against the documents' metadata. Raises if it cannot work, and yields warnings."""
    for test, negated in bound_tests(text):
        by_value: dict[str, Document] = {}
        lacking = []
        for document in documents:
            found = [texts for name, texts in document.metadata.items() if name.lower() == test.field.lower()]
            by_value |= {value: document for texts in found for value in texts}
            if not found:
                lacking.append(document)
        add = f"Add {test.field} to the metadata."
        if not by_value:
            raise filter_error(f"no document has the field {test.field}, which the filter tests", add)
        if lacking and not negated:
            message = f"{lacking[0]} has no {test.field}, so the filter may hide it ({len(lacking)} in all)"
            yield filter_error(message, add)
        spellings: dict[str, str] = {}
        for value, document in by_value.items():
            if isinstance(test, Between):
                if math.isnan(measure(value, "number")) and math.isnan(measure(value, "date")):
                    message = f"the filter compares {test.field}, which is {value!r} in {document}"
                    raise filter_error(message, "Write numbers as 1200.5 and dates as 2025-03-31.")
            elif (other := spellings.setdefault(value.casefold(), value)) != value:
                message = f"{test.field} is {value!r} in {document} and {other!r} elsewhere"
                yield filter_error(message, "Filters match exactly, so spell it one way.")


def bound_filter(definition: DataStoreTool, context: CallContext) -> Filter:
    def lookup(name: str) -> object:
        if name == LANGUAGE:
            return [context.language, plain_tag(context.language), base_of(context.language)]
        keys = name.split(".")
        value = value_at(dict(context.parameters), keys)
        items = value if isinstance(value, list) else [value]
        if not items or not all(isinstance(item, str | int | float) and str(item).strip() for item in items):
            raise ToolError(f"No search was made: the session parameter {name} has no usable value.")
        if keys[0] not in context.trusted and keys[0] not in definition.allow_untrusted:
            raise ToolError(f"No search was made: the session parameter {keys[0]} is not trusted.")
        return value

    try:
        return parse_filter(definition.filter, lookup)
    except DefinitionError as error:
        raise ToolError(f"No search was made: a session parameter does not fit, as {error}.") from None
