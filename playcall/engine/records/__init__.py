"""The state machine's state, inputs, effects and journal events.

Workflow histories and the journal store these records, so old ones must still decode. Give a new field a
default. To rename a field, keep its stored name with `msgspec.field(name=...)`.
"""
