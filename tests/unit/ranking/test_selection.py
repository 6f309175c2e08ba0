import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.core.model_messages import UserMessage
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.selection import Selection, examples_to_score, select_examples


def select(examples, *, scores=None, costs=None, language="en", budget=1000, limit=5):
    return select_examples(
        examples,
        costs=costs or [10] * len(examples),
        scores=scores,
        conversation=[UserMessage(text="my red kettle")],
        first_message="",
        language=language,
        default_language="en",
        budget=budget,
        limit=limit,
    )


MIXED = [
    Example(name="weak"),
    Example(name="strong"),
    Example(name="rule", selection="always"),
    Example(name="matched", match="user:red"),
    Example(name="off", selection="never", match="user:red"),
    Example(name="German", language="de", match="user:red"),
]
SCORES = [0.1, 0.87654, 0, 0, 1, 1]


def test_every_example_has_a_verdict():
    selection = select(MIXED, scores=SCORES, limit=2)
    assert [(used.name, used.score) for used in selection.used] == [
        ("rule", None),
        ("strong", 0.877),
        ("matched", 0),
    ]
    assert selection.expand(MIXED) == [
        ("weak", False, "relevance"),
        ("strong", True, "relevance"),
        ("rule", True, "always"),
        ("matched", True, "word match"),
        ("off", False, "never"),
        ("German", False, "language"),
    ]


@pytest.mark.parametrize(
    ("budget", "names"),
    [(30, ["rule", "strong", "matched"]), (20, ["rule", "matched"]), (10, ["rule"]), (9, []), (-5, [])],
)
def test_the_budget_takes_the_weakest_first(budget, names):
    selection = select(MIXED, scores=SCORES, budget=budget)
    assert [used.name for used in selection.used] == names
    assert selection.expand(MIXED)[0].why == "budget"


def test_no_dynamic_example_takes_the_room_that_an_always_example_lacked():
    examples = [Example(selection="always"), Example()]
    assert select(examples, costs=[50, 1], budget=20) == Selection(dropped={"budget": "0-1"})


@pytest.mark.parametrize(
    ("language", "tags"),
    [
        ("pt-BR", ["pt", "pt_br", "any"]),
        ("pt", ["pt", "pt_br", "pt-PT", "any"]),
        ("zh-TW", ["zh-CN", "any"]),
        ("en-GB", ["", "any"]),
        ("de", ["", "any"]),
    ],
)
def test_a_conversation_prefers_its_own_language(language, tags):
    examples = [Example(name=tag, language=tag) for tag in ("", "pt", "pt_br", "pt-PT", "zh-CN", "any")]
    examples.append(Example(language="de", selection="never"))
    assert [used.name for used in select(examples, language=language).used] == tags


def test_the_record_stays_small_with_a_thousand_examples_in_alternating_languages():
    examples = [Example(name=f"e{at}", language=("en", "de", "fr")[at % 3]) for at in range(1000)]
    selection = select(examples, scores=[at * 37 % 101 for at in range(1000)])
    assert len(msgspec.json.encode(selection)) < 600
    assert [verdict.why for verdict in selection.expand(examples)] == [
        "relevance",
        "language",
        "language",
    ] * 333 + ["relevance"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["dynamic", "always", "never"]),
            st.sampled_from(["", "de", "any"]),
            st.integers(1, 30),
            st.floats(0, 1),
        ),
        max_size=30,
    ),
    st.integers(0, 200),
    st.integers(0, 6),
)
def test_any_selection_fits_and_accounts_for_every_example(rows, budget, limit):
    examples = [Example(selection=how, language=tag) for how, tag, _, _ in rows]
    costs, scores = [row[2] for row in rows], [row[3] for row in rows]
    selection = select(examples, scores=scores, costs=costs, budget=budget, limit=limit)
    used = [each.position for each in selection.used]
    stored = msgspec.json.decode(msgspec.json.encode(selection), type=Selection)
    assert [at for at, verdict in enumerate(stored.expand(examples)) if verdict.used] == sorted(used)
    assert sum(costs[at] for at in used) <= budget
    assert sum(each.reason != "always" for each in selection.used) <= limit
    if not examples_to_score(
        examples, costs=costs, language="en", default_language="en", budget=budget, limit=limit
    ):
        unranked = select(examples, costs=costs, budget=budget, limit=limit)
        assert [each.position for each in unranked.used] == used
