import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.core.errors import DefinitionError
from playcall.core.model_messages import Call, ModelMessage, ResultMessage, UserMessage
from playcall.playbooks.word_match import MatchWindow, parse_match


def hits(match, *conversation, first=""):
    messages = [UserMessage(text=each) if isinstance(each, str) else each for each in conversation]
    return MatchWindow(messages, first).matches(parse_match(match))


@pytest.mark.parametrize(
    ("match", "hit", "miss"),
    [
        ("user:red", "I ordeRED it", "blue"),
        (" User: blue ,\n user:red, ", "red", "green"),
        ("user:straße", "STRASSE 5", "Weg"),
        ("user:iade", "İADE", "yok"),
        ("user:возврат", "ВОЗВРАТ", "нет"),
        ("user:возвра[тщ]", "ВОЗВРАТ", "нет"),
        ("user:发票，user：退款", "我要退款", "你好"),
        ("user:café", "cafe\u0301", "cafe"),
        ("user:can't", "I can’t", "I can"),
        (r"user:\d{2,3},user:zzz", "order 42", "order 4"),
        ("user:(red|a,b)", "a,b", "b"),
        (r"user:hello\, world", "Hello, world", "hello"),
        ("user:1,000", "$1,000", "1"),
        ("user:c++", "about C++", "about c"),
        ("user:Disney+", "disney+ plan", "disney"),
        ("user:$5", "it was $5", "it was 5"),
        ("user:a.m.", "9 a.m.", "army"),
        ("user::(", "sad :(", "sad"),
        ("user:+49", "+49 30", "49"),
        ("user:colou?r", "COLOR", "colr"),
        ("user:^yes$", "Yes", "yes, but"),
    ],
)
def test_an_entry_matches_what_its_author_meant(match, hit, miss):
    assert hits(match, "hello", hit)
    assert not hits(match, "hello", miss)


@pytest.mark.parametrize(
    ("match", "cause"),
    [
        ("red", "where to look"),
        ("usr:red", "where to look"),
        ("user:red,blue", "one entry or several"),
        ("user:red,agnet:blue", "one entry or several"),
        ("user:,agent:blue", "has no word"),
        ("user:[a", "not a regular expression"),
        ("user:(?<=a)b", "not a regular expression"),
        ("user:red|", "even an empty message"),
    ],
)
def test_a_faulty_list_is_refused_with_a_mend(match, cause):
    with pytest.raises(DefinitionError, match=cause) as raised:
        parse_match(match)
    assert raised.value.mend


def test_each_side_sees_its_own_part():
    conversation = (
        UserMessage(text="summary", note=True),
        "red",
        ModelMessage(text="blue", calls=(Call(id="1", name="placeOrder", arguments={"item": ["水壶"]}),)),
        ResultMessage(call_id="1", name="placeOrder", output={"number": 4711}),
    )
    words = ("red", "blue", "placeorder", "水壶", "4711", "summary")
    seen = {
        side: [w for w in words if hits(f"{side}:{w}", *conversation)] for side in ("user", "agent", "any")
    }
    assert seen == {"user": ["red"], "agent": ["blue"], "any": list(words)}


def test_the_last_five_turns_and_the_first_message_count():
    conversation = ["one", ModelMessage(text="old"), "two", UserMessage(text="x", note=True), *"3456"]
    assert hits("user:two", *conversation)
    assert not hits("any:one,any:old", *conversation)
    assert hits("user:one", *conversation, first="one")


@settings(derandomize=True, deadline=None)
@given(st.text(r"ab,\[](){}|*+?$^.:1 é", max_size=12), st.text())
def test_any_entry_is_read_or_refused(word, said):
    try:
        assert hits(f"user:{word}", said + "\ud800") in (True, False)
    except DefinitionError as error:
        assert error.mend
