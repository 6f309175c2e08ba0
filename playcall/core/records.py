"""The base classes of everything that is stored in a workflow's history or the journal."""

import msgspec


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An immutable value that encodes to compact JSON. Change one with `msgspec.structs.replace`."""


class MutableRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Its fields may be assigned, but the values in them are replaced and never changed in place."""
