import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from playcall.models.ranking.embedder import Embedder, open_embedder
from playcall.models.ranking.index import Index
from playcall.models.ranking.lexical import LexicalIndex
from tests.unit.ranking.encoders import TopicModel

TEXTS = ["refund rules", "where is my parcel", "reset the password"]


async def best(texts, query, embedder=None, floor=0.2):
    index = await Index.build(texts, embedder)
    await index.completed()
    return [texts[hit.position] for hit in await index.best(query, limit=1, floor=floor)]


SCRIPTS = {
    "refunded orders": "How do I get a refund for an order?",
    "Rucksendung Gebuhr": "Die Rücksendegebühr für eine Rücksendung",
    "怎么申请退款": "退款申请需要三天",
    "返品の送料": "返品する場合の送料は無料です",
    "환불 요청": "환불을 요청하세요",
    "استرداد الاموال": "يمكنك اسْتِرْدَاد الأموال",
    "คืนเงิน": "ขอคืนเงินได้ภายในเจ็ดวัน",
    "पैसे वापसी": "पैसे की वापसी सात दिन में",
    "ВОЗВРАТ товара": "Возврата товаров нет",
    "Ｅ４０１２": "error E4012",
}


@pytest.mark.parametrize("query", SCRIPTS)
async def test_words_match_in_any_script(query):
    assert await best([*SCRIPTS.values(), "发货需要两天", "error E4013"], query) == [SCRIPTS[query]]


@pytest.mark.parametrize("query", ["", "?!", "lasagne", "the weather in Oslo tomorrow"])
async def test_nothing_relevant_is_no_match(query):
    assert await best(TEXTS, query) == []


async def test_a_single_text_can_be_found():
    assert await best(TEXTS[:1], "refund") == TEXTS[:1]


async def test_embeddings_find_what_shares_no_word():
    assert await best(TEXTS, "delivery") == []
    assert await best(TEXTS, "delivery", TopicModel()) == ["where is my parcel"]


async def test_a_model_changes_nothing_in_a_language_that_it_lacks():
    texts, model = ["退款申请需要三天", "发货需要两天"], TopicModel()
    plain, fused = await Index.build(texts, None), await Index.build(texts, model)
    await fused.completed()
    assert await fused.best("退款需要几天", limit=2) == await plain.best("退款需要几天", limit=2)
    assert model.encoded == []


async def test_near_copies_make_way_for_something_else():
    texts = ["refund one", "refund two", "refund three", "parcel four"]
    index = await Index.build(texts, TopicModel())
    await index.completed()
    scores = await index.scores("money refund parcel one two")
    assert scores.argsort()[-2:].tolist() in ([0, 1], [1, 0])
    assert 3 in index.varied(scores, 2).argsort()[-2:]


async def test_a_missing_model_is_one_warning(tmp_path):
    embedder = open_embedder({"PLAYCALL_EMBEDDINGS": str(tmp_path)})
    with capture_logs() as logs:
        assert await best(TEXTS, "refund", embedder) == await best(TEXTS, "refunds", embedder) == TEXTS[:1]
    assert [entry["log_level"] for entry in logs] == ["warning"]


def test_embeddings_can_be_switched_off():
    assert open_embedder({"PLAYCALL_EMBEDDINGS": "None"}) is None


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.text(max_size=20), max_size=6), st.text(max_size=20))
def test_scores_lie_between_zero_and_one(texts, query):
    scores = LexicalIndex(texts).scores(query + " ".join(texts[:1]))
    assert len(scores) == len(texts)
    assert ((scores >= 0) & (scores <= 1)).all()


async def test_the_default_model_understands_paraphrase_and_leaves_german_alone():
    embedder = open_embedder({})
    if embedder.load() is None:
        pytest.skip("the embedding model cannot be fetched")
    texts = ["I would like a refund", "My parcel has not arrived", "I cannot log in"]
    assert await best(texts, "give me the money back", embedder) == texts[:1]
    assert await best(texts, "package never showed up \ud800", embedder) == texts[1:2]
    assert await best(texts, "recipe for lasagne", embedder) == []
    german = ["Ich möchte eine Rückerstattung bekommen", "Meine Lieferung ist nicht angekommen"]
    assert await best(german, "Wetterbericht für morgen", embedder, floor=0.1) == []


def test_a_warning_stays_out_of_a_commands_output(tmp_path, capsys, caplog):
    assert Embedder(str(tmp_path)).load() is None
    assert "embedding model unavailable" in caplog.text
    assert capsys.readouterr().out == ""
