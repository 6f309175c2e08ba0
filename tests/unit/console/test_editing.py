"""Edits of files, without a browser."""

import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.authoring import editing
from playcall.core.errors import BadInput, Conflict

PATH = "playbooks/refund.yaml"
TEXT = """\
# Owned by the billing team.
goal:   'Refund an order'   # Callers see this.

steps: |  # Keep these short.
    - Use ${TOOL: orders}.
    # This line is a step.
inputs:
    order_id: string  # From the receipt.
    # Optional since March.
    reason: {type: string, required: no}
examples:
# The usual case.
-   name: plain
    actions:
    - user: Refund 1001  # A real id.
    # The look-up comes first.
    - tool: {name: orders, input: {id: 0x10}, output: "# not a comment"}
    - agent: Done.

# The rare one.
-   name: rare
    selection: dynamic
    actions: [{user: hi}]  # Short.
# The end.
"""
COMMENTS = [
    "Owned by",
    "Callers see",
    "Keep these short",
    "From the receipt",
    "The usual case",
    "The rare one",
    "The end",
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "playbooks").mkdir()
    (tmp_path / PATH).write_text(TEXT)
    return tmp_path


def edited(folder, change):
    file = editing.read_file(folder, PATH)
    value = file.value.model_dump(mode="json")
    change(value)
    editing.save_value(folder, PATH, file.version, value)
    return editing.read_file(folder, PATH).text


def actions(value):
    return value["examples"][0]["actions"]


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        (lambda value: None, "", ""),
        (
            lambda value: value.update(goal="Pay: back"),
            "goal:   'Refund an order'   #",
            'goal: "Pay: back"  #',
        ),
        (
            lambda value: value.update(steps="- One\n- Two\n"),
            "    - Use ${TOOL: orders}.\n    # This line is a step.\n",
            "  - One\n  - Two\n",
        ),
        (lambda value: value.update(type="routine"), "\nsteps:", "type: routine\n\nsteps:"),
        (lambda value: value["inputs"].update(note={}), "examples:", "    note: string\nexamples:"),
        (lambda value: value["inputs"].pop("reason"), "    reason: {type: string, required: no}\n", ""),
        (lambda value: actions(value)[0].update(user="Yes"), "user: Refund 1001", 'user: "Yes"'),
        (
            lambda value: actions(value).insert(2, {"wait": "x"}),
            "    - agent:",
            "    - wait: x\n    - agent:",
        ),
        (lambda value: actions(value).pop(), "    - agent: Done.\n", ""),
        (lambda value: value["examples"][1].update(selection="always"), "dynamic", "always"),
    ],
)
def test_only_the_lines_of_what_changed_are_written(folder, change, old, new):
    assert edited(folder, change) == TEXT.replace(old, new)


def test_comments_move_with_what_they_describe(folder):
    text = edited(folder, lambda value: (actions(value).reverse(), value["examples"].reverse()))

    assert "# The rare one.\n-   name: rare" in text.partition("# The usual case.\n-   name: plain")[0]
    assert "Done.\n    # The look-up comes first.\n    - tool: {name: orders, input: {id: 0x10}" in text


WORDS = st.text("ab #:-'\"\n{}[]&*|>%é\xa0", min_size=1, max_size=12).map(lambda text: f"{text}x")
ACTION = st.one_of(
    st.fixed_dictionaries({"user": WORDS}),
    st.fixed_dictionaries(
        {"tool": st.fixed_dictionaries({"name": st.just("t"), "output": st.lists(WORDS, max_size=2)})}
    ),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(data=st.data())
def test_any_edit_reads_back_and_keeps_the_comments(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("agent")
    editing.save_text(folder, PATH, None, TEXT)
    wanted = {}

    def change(value):
        value["goal"] = data.draw(st.just(value["goal"]) | WORDS)
        for example in value["examples"]:
            mixed = data.draw(st.permutations(example["actions"] + data.draw(st.lists(ACTION, max_size=2))))
            example["actions"] = mixed[data.draw(st.integers(0, 2)) :]
        value["examples"] = data.draw(st.permutations(value["examples"]))
        wanted.update(value)

    text = edited(folder, change)

    read = editing.read_file(folder, PATH).value
    assert read == type(read).model_validate(wanted)
    assert [text.count(comment) for comment in [*COMMENTS, "The look-up"]] == [1] * 8


def test_line_ends_mark_and_mode_are_kept(folder):
    path = folder / PATH
    path.write_bytes(codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode())
    path.chmod(0o640)
    before = path.read_bytes()

    edited(folder, lambda value: actions(value)[2].update(agent="Paid."))

    assert path.read_bytes() == before.replace(b"Done.", b"Paid.")
    assert path.stat().st_mode & 0o777 == 0o640
    assert list(path.parent.iterdir()) == [path]


def test_a_change_that_would_reach_an_alias_too_is_refused(folder):
    text = "goal: g\ninputs: &both\n  id: string\noutputs: *both\nexamples:\n- &e {name: a}\n- *e\n"
    (folder / PATH).write_text(text)

    with pytest.raises(BadInput, match="Edit it as YAML"):
        edited(folder, lambda value: value["inputs"].update(more={}))
    assert (folder / PATH).read_text() == text


def test_an_edit_made_meanwhile_is_never_overwritten(folder):
    file = editing.read_file(folder, PATH)
    (folder / PATH).write_text("goal: theirs\n")

    for attempt in (
        lambda: editing.save_text(folder, PATH, file.version, "goal: mine\n"),
        lambda: editing.save_value(folder, PATH, file.version, {"goal": "mine"}),
        lambda: editing.save_text(folder, PATH, None, "goal: mine\n"),
        lambda: editing.remove(folder, PATH, file.version),
    ):
        with pytest.raises(Conflict):
            attempt()
    assert (folder / PATH).read_text() == "goal: theirs\n"


@pytest.mark.parametrize(
    "path",
    ["../agent.yaml", "playbooks/../../x.yaml", "/agent.yaml", "tools/orders.py", ".env", "flows/x.yaml"],
)
def test_only_definitions_inside_the_folder_are_written(tmp_path, path):
    folder, outside = tmp_path / "agent", tmp_path / "outside"
    folder.mkdir()
    outside.mkdir()
    (folder / "flows").symlink_to(outside)

    with pytest.raises(BadInput):
        editing.save_text(folder, path, None, "goal: g\n")
    assert not [each for each in tmp_path.rglob("*") if each.is_file()]
