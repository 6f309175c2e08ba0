"""What a test says when a change is not safe for conversations that an earlier release began."""

import pytest

ADVICE = (
    "This change breaks conversations that are already open. Put it behind a new engine version: "
    "see playcall/engine/versions.py and docs/design/upgrades.md"
)


def fail(*what_differed):
    pytest.fail("\n\n".join([ADVICE, *what_differed]), pytrace=False)
