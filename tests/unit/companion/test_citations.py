import re
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.engine.companion.citations import Citer
from playcall.engine.companion.records import Source

SOURCES = [
    Source(title="Returns", uri="returns.md", text="Orders can be returned within 30 days of delivery."),
    Source(title="Shipping", uri="shipping.md", text="Express shipping costs 9 dollars."),
    Source(title="退货", uri="zh.md", text="退货期30天，从签收之日起计算。"),
]


def cite(*pieces):
    citer = Citer(SOURCES)
    streamed = "".join(map(citer.feed, pieces)) + citer.close()
    assert streamed == citer.text
    return citer


def test_markers_move_to_the_end_of_their_sentence_and_count_from_one():
    citer = cite("It is nine [2] for that. Anything else? A month [1, 2].")
    assert citer.text == "It is nine for that. [1] Anything else? A month. [1][2]"
    assert [source.uri for source in citer.sources] == ["shipping.md", "returns.md"]
    assert [(c.text, c.sources) for c in citer.citations] == [
        ("It is nine for that.", (0,)),
        ("A month.", (0, 1)),
    ]


def test_a_marker_with_no_retrieved_source_is_removed():
    citer = cite("We always pay double [7]. Really.[0]")
    assert (citer.text, citer.citations, citer.invented) == ("We always pay double. Really.", [], True)


def test_a_sentence_is_cited_although_the_model_wrote_no_marker():
    assert (
        cite("Hello. Orders are returned within 30 days.").text
        == "Hello. Orders are returned within 30 days. [1]"
    )


def test_a_source_is_not_cited_for_a_number_that_it_lacks():
    assert cite("Orders can be returned within 60 days of delivery.").citations == []


def test_a_marker_for_plainly_the_wrong_source_is_put_right():
    assert cite("Express shipping costs 9 dollars [1].").sources == [SOURCES[1]]


def test_offsets_slice_the_answer_in_any_script():
    citer = cite("退货期30天。", "Café 😀 ok [2]")
    assert citer.text == "退货期30天。 [1]Café 😀 ok [2]"
    assert [citer.text[c.start : c.end] for c in citer.citations] == ["退货期30天。", "Café 😀 ok"]
    assert [c.in_bytes(citer.text) for c in citer.citations] == [(0, 17), (21, 34)]


def test_lists_prices_and_brackets_stay_as_written():
    text = "Steps:\n  - pay $39.00 [soon]\n\n  - see [2024] and x[i]"
    assert cite(text).text == text


PIECES = [
    "[1]",
    "[2, 3]",
    "[9]",
    "【1】",
    " ",
    "\n",
    ". ",
    "。",
    "”",
    "😀",
    "é",
    "退货期30天",
    "[x",
    "30",
    SOURCES[0].text,
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.lists(st.integers(0, 80), max_size=8))
def test_how_the_text_was_cut_changes_nothing_and_every_citation_holds(text, cuts):
    edges = [0, *sorted(cuts), None]
    whole, cut = cite(text), cite(*(text[start:end] for start, end in pairwise(edges)))
    assert (cut.text, cut.citations, cut.sources) == (whole.text, whole.citations, whole.sources)
    for citation in whole.citations:
        start, end = citation.in_bytes(whole.text)
        assert (
            whole.text[citation.start : citation.end]
            == whole.text.encode()[start:end].decode()
            == citation.text
        )
    written = [int(number) - 1 for number in re.findall(r"\[(\d{1,3})\]", whole.text)]
    assert written == [position for citation in whole.citations for position in citation.sources]
