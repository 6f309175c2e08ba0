"""The bodies and parameters that several groups of routes share.

The class of a body gives its name to the OpenAPI description, and so to generated clients. If you rename one,
add it to `published.RELEASED_NAMES`.
"""

from typing import Annotated, Any, Literal

from fastapi import Header, Query
from pydantic import BaseModel, ConfigDict, Field

from playcall.engine.companion.records import Decision

_LAST_CURSOR = 2**31 - 1
Cursor = Annotated[int, Query(ge=0, le=_LAST_CURSOR, description="Only messages after this cursor.")]
LastEventId = Annotated[int, Header(ge=0, le=_LAST_CURSOR)]
Id = Annotated[str, Field(coerce_numbers_to_str=True)]


class In(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Out(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class TextIn(In):
    text: str
    id: Id | None = None
    """Sending an id again does nothing twice."""


class DecisionIn(In):
    decision: Decision
    arguments: dict[str, Any] | None = None
    """In place of the proposed ones."""


class FeedbackIn(In):
    """Fields that are left out stay as they were."""

    correctness: Literal["not_correct", "partially_correct", "fully_correct"] | None = None
    relevant: bool | None = None
    displayed_at: float | None = Field(None, allow_inf_nan=False)
    clicked_at: float | None = Field(None, allow_inf_nan=False)
    comment: str | None = None
    details: dict[str, Any] | None = None
