import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.core.errors import DefinitionError
from playcall.playbooks.filters import AnyOf, parse_filter
from playcall.tools.protocol import ToolError

FIELDS = {
    "a": {
        "country": "us",
        "price": 10,
        "new": True,
        "from": "2024-01-31",
        "tags": ["x", 'y"z'],
        "code": "007",
    },
    "b": {"country": "jp", "price": 20, "new": False, "from": "2024-02-01T08:00:00+09:00", "language": "ja"},
    "c": {"country": "jp", "price": 30.5, "from": "2025-01-01", "language": "pt", "code": 7},
    "d": {"shop": {"latitude": 35.68, "longitude": 139.77}, "NOTE": "n"},
}
DOCUMENTS = {
    "all.jsonl": "\n".join(
        json.dumps({"url": name, "text": f"Refund rules {name}", **fields}) for name, fields in FIELDS.items()
    )
}


async def found(opened, **arguments):
    return "".join(sorted(await opened.uris("refund rules", **arguments)))


@pytest.mark.parametrize(
    ("filter", "names"),
    [
        (" ", "abcd"),
        ('country: ANY("jp")', "bc"),
        ('country:ANY("us","jp")', "abc"),
        ('country: ANY("JP")', ""),
        (r'tags: ANY("y\"z")', "a"),
        ('code = "007"', "a"),
        ("price < 20", "a"),
        ("price <= 20", "ab"),
        ("price > 20", "c"),
        ("price >= -1", "abc"),
        ("price = 20.0", "b"),
        ("price: IN(10, 20)", "a"),
        ("price: IN(10e, 20i)", "b"),
        ("price: IN(20.0i, *)", "bc"),
        ('new = "true"', "a"),
        ('from < "2024-02-01"', "ab"),
        ('from >= "2025"', "c"),
        ('from = "2024-01-31T23:00:00Z"', "b"),
        ("shop.latitude > 35", "d"),
        ("shop: GEO_DISTANCE(35.69, 139.77, 1200)", "d"),
        ("shop: GEO_DISTANCE(35.69, 139.77, 1000)", ""),
        ('NOT country: ANY("jp")', "ad"),
        ('NOTE: ANY("n")', "d"),
        ('-(price < 15 OR price > 25) AND country: ANY("jp")', "b"),
    ],
)
async def test_a_filter_selects_documents(store, filter, names):
    assert await found(store(DOCUMENTS, snippets=9), filter=filter) == names


@pytest.mark.parametrize(
    ("filter", "cause"),
    [
        ('country != "jp"', "cannot be read"),
        ("country: ANY(jp)", "cannot be read"),
        ('country: ANY("jp"', "ends too early"),
        ("price < 1 OR price > 2 AND price > 3", "use brackets"),
        ('price < "cheap"', "number or date"),
        ('shop: GEO_DISTANCE("Tokyo", 5)', "addresses are not looked up"),
        ('NOT colour: ANY("red")', "no document has the field colour"),
        ("country: ANY($country)", "cannot be used"),
        ("NOT country > 5", "not a number in every document"),
        ("-" * 2000 + "price < 1", "nested more than"),
        ("(" * 9000, "longer than"),
    ],
    ids=lambda value: value[:30],
)
async def test_an_invalid_filter_is_an_error_and_no_search(store, filter, cause):
    with pytest.raises(ToolError, match=cause):
        await found(store(DOCUMENTS), filter=filter, session={"country": "jp"})


@pytest.mark.parametrize(
    ("filter", "names"),
    [("", "bc"), ('country: ANY("us")', ""), ('country: ANY("us") OR price > 0', "bc"), ("price > 25", "c")],
)
async def test_the_model_can_only_narrow_the_bound_filter(store, filter, names):
    bound = store(DOCUMENTS, filter="country: ANY($customer.country)")
    assert await found(bound, filter=filter, session={"customer": {"country": "jp"}}) == names
    assert bound.description.trusted == {"customer"}


@pytest.mark.parametrize("value", [None, "", " ", [], ["jp", None], {"a": 1}])
async def test_a_missing_value_is_an_error_even_under_not(store, value):
    with pytest.raises(ToolError, match="country has no usable value"):
        await found(store(DOCUMENTS, filter="NOT country: ANY($country)"), session={"country": value})


async def test_only_a_trusted_parameter_fills_a_filter_unless_the_author_allows_more(store):
    call = {"session": {"limit": 15}, "trusted": ()}
    with pytest.raises(ToolError, match="not trusted"):
        await found(store(DOCUMENTS, filter="price < $limit"), **call)
    assert await found(store(DOCUMENTS, filter="price < $limit", allow_untrusted=["limit"]), **call) == "a"


async def test_a_filter_can_follow_the_conversations_language(store):
    assert (
        await found(store(DOCUMENTS, filter="language: ANY($conversation.language)"), language="pt-BR") == "c"
    )


@pytest.mark.parametrize(
    ("filter", "cause"),
    [
        ("contry: ANY($c)", "no document has"),
        ("a b", "cannot be read"),
        ("country < $c", r"'us' in kb/all.jsonl \(line 1\)"),
    ],
)
def test_a_faulty_bound_filter_is_found_before_it_runs(store, filter, cause):
    with pytest.raises(DefinitionError, match=cause):
        store(DOCUMENTS, filter=filter)


def test_documents_that_a_filter_would_treat_by_surprise_draw_warnings(store):
    documents = {"a.md": "---\nland: jp\n---\nA.", "b.md": "---\nLand: JP\n---\nB.", "c.md": ""}
    assert list(map(str, store(documents, filter="land: ANY($land)").description.warnings)) == [
        "kb/c.md has no text",
        "kb/c.md has no land, so the filter may hide it (1 in all)",
        "land is 'JP' in kb/b.md and 'jp' elsewhere",
    ]


@settings(derandomize=True, deadline=None)
@given(st.text('") OR a:ANY(\\$'))
def test_a_value_stays_a_value(value):
    assert parse_filter("a: ANY($v)", lambda name: value) == AnyOf("a", frozenset([value.strip()]))


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"a:(),<=-*1", " AND ", " OR ", "NOT ", "ANY", "IN", '"x"', "a<1", "1e999"]))
)
def test_any_text_is_a_filter_or_an_error_with_a_fix(parts):
    try:
        assert parse_filter("".join(parts))
    except DefinitionError as error:
        assert error.mend
