import asyncio

import jsonschema
import pytest

from playcall.tools.protocol import NotSent, ToolError
from tests.unit.ranking.encoders import TopicModel

DOCUMENTS = {"refund.md": "A refund takes five days.", "parcel.md": "Track your parcel online."}


async def test_the_action_is_a_search_named_after_the_tool(store):
    kb = store(DOCUMENTS)
    assert (kb.action.name, kb.action.effect, kb.action.search) == ("kb", "read", True)
    assert list(kb.action.parameters["properties"]) == ["query", "filter", "userMetadata", "fallback"]
    result = await kb.search("how long does a refund take", fallback="Sorry.")
    jsonschema.validate(result, kb.action.result)
    assert result["answer"] == DOCUMENTS["refund.md"]


async def test_an_off_topic_question_gets_the_fallback_and_no_snippets(store):
    kb = store(DOCUMENTS)
    assert await kb.search("who won a world cup", fallback="Sorry.") == {"answer": "Sorry.", "snippets": []}
    assert await kb.search("who won a world cup") == {"answer": "", "snippets": []}


async def test_an_empty_query_is_an_error(store):
    with pytest.raises(ToolError, match="empty"):
        await store(DOCUMENTS).search(" ")


async def test_user_metadata_settles_a_tie(store):
    kb = store({f"{plan}.md": f"---\nplan: {plan}\n---\nA refund on {plan}." for plan in ("blue", "gold")})
    assert await kb.uris("refund") == ["blue.md", "gold.md"]
    assert await kb.uris("refund", userMetadata={"plan": "gold", "age": 7}) == ["gold.md", "blue.md"]


async def test_a_repeated_text_is_one_snippet(store):
    assert await store(dict.fromkeys(["a.md", "b.md"], "A refund.")).uris("refund") == ["a.md"]


async def test_only_changed_passages_are_embedded_again(store):
    progress = []
    await store(DOCUMENTS, embedder=TopicModel()).runner.prepare(lambda *step: progress.append(step))
    assert progress == [("reading", 2, 2), ("embedding", 2, 2)]
    changed = store(DOCUMENTS | {"refund.md": "A refund takes six days."}, embedder=(model := TopicModel()))
    await changed.runner.prepare()
    assert model.encoded == ["A refund takes six days."]
    assert await changed.uris("delivery") == ["parcel.md"]


async def test_a_damaged_cache_costs_only_time(store, tmp_path):
    await store(DOCUMENTS, embedder=TopicModel()).runner.prepare()
    for file in (tmp_path / "cache").rglob("*.sqlite"):
        file.write_bytes(b"damaged" * 200)
    kb = store(DOCUMENTS, embedder=TopicModel())
    await kb.runner.prepare()
    assert await kb.uris("delivery") == ["parcel.md"]


async def test_words_answer_while_embeddings_are_still_to_come(store):
    model = TopicModel()
    model.running.clear()
    kb = store(DOCUMENTS, embedder=model, timeout=2)
    preparing = asyncio.create_task(kb.runner.prepare())
    try:
        assert await asyncio.gather(kb.uris("parcel"), kb.uris("delivery")) == [["parcel.md"], []]
    finally:
        model.running.set()
    await preparing
    assert await kb.uris("delivery") == ["parcel.md"]


async def test_indexing_outlives_a_search_that_timed_out(store):
    kb = store(DOCUMENTS, timeout=1e-9)
    with pytest.raises(NotSent, match="still being indexed"):
        await kb.search("parcel")
    await kb.runner.prepare()
    assert await kb.uris("parcel") == ["parcel.md"]


@pytest.mark.parametrize(("name", "content"), [("a.csv", "question,answer\nWhy?,\n"), ("a.jsonl", "")])
def test_a_file_with_no_records_draws_a_warning(store, name, content):
    (warning,) = store(DOCUMENTS | {name: content}).description.warnings
    assert f"kb/{name} has no text" in str(warning)
