"""Validates requests and responses against their schemas, with openapi-core.

Its validators are built once for each schema and given values, not bytes. Parsing every request back from
the wire would cost several milliseconds a call, and would refuse valid ones such as nested forms.
"""

from typing import Any

from jsonschema.exceptions import best_match
from jsonschema_path import SchemaPath
from openapi_core.validation.schemas import oas31_schema_validators_factory
from openapi_core.validation.schemas.exceptions import InvalidSchemaValue

from playcall.tools.openapi.document import Node

_MAX_MESSAGE = 300


class Validator:
    def __init__(self, schema: Node) -> None:
        path = SchemaPath.from_dict(schema, handlers={})
        self._validator = oas31_schema_validators_factory.create(path, path)

    def fault(self, value: Any, *, quote: bool) -> str | None:
        """What is wrong with the value, if anything. Without `quote`, says nothing of what it holds."""
        try:
            self._validator.validate(value)
        except InvalidSchemaValue as invalid:
            error = best_match(invalid.schema_errors)  # type: ignore[arg-type]
            where = error.json_path.removeprefix("$").removeprefix(".") or "the top level"
            if quote or error.validator == "required":
                return f"at {where}, {error.message}"[:_MAX_MESSAGE]
            return f"{where} does not meet `{error.validator}: {error.validator_value}`"[:_MAX_MESSAGE]
        except RecursionError:
            return "it is nested too deeply"
        return None
