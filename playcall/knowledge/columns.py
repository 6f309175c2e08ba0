"""Metadata stored by field, so that a filter is a few array operations however many documents there are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from playcall.knowledge.documents import Metadata
from playcall.playbooks.filters import AnyOf, Between, Filter, Near, Scale, measure

_EARTH_METRES = 6_371_000


@dataclass
class _Column:
    codes: dict[str, int]
    """A number for each distinct value."""
    documents: NDArray[np.intp]
    values: NDArray[np.intp]
    """The code of the value that the document at the same position has."""
    _measures: dict[Scale, NDArray[np.float64]] = field(default_factory=dict)

    def measures(self, scale: Scale) -> NDArray[np.float64]:
        if scale not in self._measures:
            self._measures[scale] = np.array([measure(text, scale) for text in self.codes])[self.values]
        return self._measures[scale]


class MetadataColumns:
    def __init__(self, metadata: Sequence[Metadata]) -> None:
        self._size = len(metadata)
        found: dict[str, tuple[dict[str, int], list[int], list[int]]] = {}
        for document, fields in enumerate(metadata):
            for name, texts in fields.items():
                codes, documents, values = found.setdefault(name.lower(), ({}, [], []))
                for text in texts:
                    documents.append(document)
                    values.append(codes.setdefault(text, len(codes)))
        self._columns = {name: _Column(a, np.array(b), np.array(c)) for name, (a, b, c) in found.items()}

    def why_undecidable(self, test: AnyOf | Between) -> str:
        """Empty if the test can be made. The reason quotes no value, since it may go to the model."""
        if test.field not in self:
            return f"no document has the field {test.field}"
        column = self._columns[test.field.lower()]
        if isinstance(test, Between) and np.isnan(column.measures(test.scale)).any():
            return f"the field {test.field} is not a {test.scale} in every document"
        return ""

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._columns

    def matching(self, node: Filter) -> NDArray[np.bool_]:
        """For each document, whether it passes. Each of the filter's tests must be decidable."""
        if isinstance(node, Near):
            return self._near(node)
        if not isinstance(node, AnyOf | Between):
            parts = map(self.matching, node.parts)
            if node.operator == "negation":
                return ~next(parts)
            return reduce(np.logical_and if node.operator == "every" else np.logical_or, parts)
        column = self._columns[node.field.lower()]
        if isinstance(node, AnyOf):
            hits = np.isin(column.values, [column.codes[text] for text in node.values & column.codes.keys()])
        else:
            measures = column.measures(node.scale)
            hits = (measures >= node.low) & (measures <= node.high)
        passing = np.zeros(self._size, bool)
        passing[column.documents[hits]] = True
        return passing

    def _near(self, node: Near) -> NDArray[np.bool_]:
        north, east = self._radians(f"{node.field}.latitude"), self._radians(f"{node.field}.longitude")
        here_north, here_east = np.radians([node.latitude, node.longitude])
        haversine = np.sin((north - here_north) / 2) ** 2
        haversine += np.cos(north) * np.cos(here_north) * np.sin((east - here_east) / 2) ** 2
        metres: NDArray[np.float64] = 2 * _EARTH_METRES * np.arcsin(np.sqrt(haversine.clip(0, 1)))
        return metres <= node.metres

    def _radians(self, name: str) -> NDArray[np.float64]:
        column, degrees = self._columns[name.lower()], np.full(self._size, np.nan)
        degrees[column.documents] = column.measures("number")
        degrees *= np.pi / 180
        return degrees
