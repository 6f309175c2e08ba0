"""The pure state machine of a conversation. Workflows drive it with Temporal; replay drives it in memory.

It knows no definitions. Whatever needs the release happens in pure functions that activities call, and
comes back as an input, so a workflow's history replays the same whatever the worker has loaded.

Every record here is stored in workflow histories or the journal: add fields with defaults, and never
rename or remove one.
"""
