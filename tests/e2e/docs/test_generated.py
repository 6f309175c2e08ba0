"""The generated reference pages are what the code would give now."""

import re

import pytest

from docs.generate import pages

GENERATED = {path.name: (path, text) for path, text in pages().items()}


@pytest.mark.parametrize("name", GENERATED)
def test_a_generated_page_is_up_to_date(name):
    path, text = GENERATED[name]
    if path.read_text("utf-8") != text:
        pytest.fail(f"docs/reference/{name} is stale. Run `python docs/generate.py`, and commit the result.")


@pytest.mark.parametrize("name", GENERATED)
def test_every_key_and_option_has_a_meaning(name):
    unexplained = re.findall(r"^\| `([^`]+)` .*\|  \|$", GENERATED[name][1], re.MULTILINE)
    assert unexplained == [], "Give each key a docstring, and each option a help text."
