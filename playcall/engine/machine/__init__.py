"""The state machine of a conversation: every transition is in this package. Start at `step.py`.

It knows no definitions. Whatever needs the release happens in pure functions that activities call, and
comes back as an input, so a workflow's history replays the same whatever the worker has loaded.

Open conversations are replayed through this code. Read `engine/versions.py` before changing what it does.
"""
