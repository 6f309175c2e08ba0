from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.models.nlu.system_entities import FINDERS, CustomerText
from playcall.models.nlu.understanding import Understander
from playcall.playbooks.definitions.intent import SYSTEM_ENTITIES
from playcall.playbooks.flows.records import NluRequest, Slot
from playcall.playbooks.release import Release

RELEASE = Release.model_validate(
    {
        "id": "understanding",
        "agent": {"name": "shop", "start": "main"},
        "playbooks": {},
        "entities": {
            "size": {
                "values": {"L": ["large", "big"], "XL": ["extra large"], "M": "medium"},
                "exclude": ["big deal"],
                "fuzzy": True,
                "languages": {"ja": {"values": {"L": "大きい"}}},
            },
            "city": {"values": ["Zürich", "New York", "Paris"]},
            "account": {"patterns": [r"\d{9}$"]},
        },
        "intents": {
            "refund": {
                "phrases": ["I want a refund", "give me my money back"],
                "languages": {"fr": {"phrases": ["je veux un remboursement"]}},
            },
            "yes": {"phrases": ["yes", "that is right", "👍"]},
            "fly": {
                "phrases": ["book a flight from [Paris](origin) to [New York](destination)"],
                "parameters": {"origin": "city", "destination": "city"},
            },
            "name": {"phrases": ["my name is [Firstname](name)"], "parameters": {"name": "sys.any"}},
            "policy": {"phrases": ["I want a refund policy explained"], "negative": True},
        },
    }
)
UNDERSTANDER = Understander(None)


async def hear(text, language="en", **asked):
    heard = await UNDERSTANDER.understand(RELEASE, NluRequest(text=text, **asked), language)
    return heard.intent, {name: mention.resolved for name, mention in heard.mentions.items()}


def day(year, month, day, *clock):
    parts = {"year": year, "month": month, "day": day}
    return parts | ({"hours": clock[0], "minutes": clock[1], "seconds": 0, "nanos": 0} if clock else {})


@pytest.mark.parametrize(
    ("entity", "language", "text", "value"),
    [
        ("sys.number", "en", "it was 1,200.50 in all", 1200.5),
        ("sys.number", "de", "1.200,50", 1200.5),
        ("sys.number", "en", "two hundred and five, please", 205),
        ("sys.number", "en", "$20.", 20),
        ("sys.number", "en", "12,50", None),
        ("sys.number", "en", "not 5 but 50", None),
        ("sys.number", "en", "order A-1001", None),
        ("sys.number", "en", "2 thousand", 2000),
        ("sys.number", "en", "minus five", -5),
        ("sys.number", "en", ".5", None),
        ("sys.number", "ja", "３個です", 3),
        ("sys.number-integer", "en", "2.5", None),
        ("sys.ordinal", "en", "the third", 3),
        ("sys.percentage", "en", "15 percent", "15%"),
        ("sys.number-sequence", "en", "it is 0042 1234", "00421234"),
        ("sys.number-sequence", "en", "zero four two", "042"),
        ("sys.unit-currency", "en", "order 5 for $19.99", {"amount": 19.99, "currency": "USD"}),
        ("sys.unit-currency", "en-CA", "twenty dollars", {"amount": 20, "currency": "CAD"}),
        ("sys.unit-currency", "fr", "12,50 €", {"amount": 12.5, "currency": "EUR"}),
        ("sys.email", "en", "Use first.o'last+x@example.co.uk.", "first.o'last+x@example.co.uk"),
        ("sys.email", "en", "first@example", None),
        ("sys.phone-number", "en", "call (650) 253-0000", "+16502530000"),
        ("sys.phone-number", "en-GB", "020 7946 0018", "+442079460018"),
        ("sys.zip-code", "en", "I live in SW1A 1AA", "SW1A 1AA"),
        ("sys.url", "en", "see https://example.com/a.", "https://example.com/a"),
        ("sys.date", "en", "it was on March 3rd, 2026 I think", day(2026, 3, 3)),
        ("sys.date", "en", "3/4/2027", day(2027, 3, 4)),
        ("sys.date", "en-GB", "3/4/2027", day(2027, 4, 3)),
        ("sys.date", "en-GB", "2027-03-04", day(2027, 3, 4)),
        ("sys.date", "fr", "le 3 mars 2027", day(2027, 3, 3)),
        ("sys.date", "en", "may we sit, I sat 2 out", None),
        ("sys.date", "en", "February 30, 2027", None),
        ("sys.date", "en", "5 pm", None),
        ("sys.date", "en", "wait a second", None),
        ("sys.date-time", "en", "on 6 May 2027 at 5pm", day(2027, 5, 6, 17, 0)),
        ("sys.time", "en", "around 7:30 pm", {"hours": 19, "minutes": 30, "seconds": 0, "nanos": 0}),
        (
            "sys.location",
            "en",
            "Austin, TX",
            {"original": "Austin, TX", "city": "Austin", "admin-area": "TX"},
        ),
        ("size", "en", "An EXTRA large one", "XL"),
        ("size", "en", "meduim", "M"),
        ("size", "en", "no big deal", None),
        ("size", "ja", "大きいのをください", "L"),
        ("city", "en", "zurich", "Zürich"),
        ("city", "en", "Parish", None),
        ("account", "en", "número 123456789", "123456789"),
        ("account", "en", "1234567890", None),
    ],
)
async def test_an_answer_gives_its_value_or_none(entity, language, text, value):
    _, values = await hear(text, language, asked=Slot(name="x", entity=entity))
    assert values.get("x") == value


async def test_days_are_relative_to_now():
    before = datetime.now(UTC).date()
    asked = [("sys.date", "the day after tomorrow"), ("sys.past-date", "friday"), ("sys.date", "last Monday")]
    later, friday, monday = [
        datetime(**(await hear(text, asked=Slot(name="x", entity=entity)))[1]["x"]).date()
        for entity, text in asked
    ]
    today = datetime.now(UTC).date()
    assert later - timedelta(2) in (before, today)
    assert (friday.weekday(), monday.weekday()) == (4, 0)
    assert max(friday, monday) <= today


async def test_one_answer_fills_several_fields_and_shares_no_words():
    count, when = Slot(name="count", entity="sys.number"), Slot(name="when", entity="sys.date")
    others = (when, Slot(name="sizes", entity="size", is_list=True), Slot(name="note", entity="sys.any"))
    assert await hear("2 shirts, big and medium, by 3 March 2027", asked=count, others=others) == (
        "",
        {"count": 2, "when": day(2027, 3, 3), "sizes": ["L", "M"]},
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I WANT A REFUND!", ("refund", {})),
        ("give me the money back", ("refund", {})),
        ("I do not want a refund", ("", {})),
        ("that isn’t right", ("", {})),
        ("yes absolutely", ("yes", {})),
        ("yes but only half", ("", {})),
        ("👍", ("yes", {})),
        ("👎", ("", {})),
        ("who painted the ceiling", ("", {})),
        ("I want the refund policy explained", ("", {})),
        ("book a flight to Paris from zurich", ("fly", {"origin": "Zürich", "destination": "Paris"})),
        ("book a flight to Paris", ("fly", {"destination": "Paris"})),
        ("My name is Firstname de Lastname.", ("name", {"name": "Firstname de Lastname"})),
    ],
)
async def test_intents(text, expected):
    assert await hear(text, intents=("refund", "yes", "fly", "name")) == expected


async def test_only_intents_in_scope_match_in_the_conversations_language():
    assert await hear("I want a refund", intents=("yes",)) == ("", {})
    assert await hear("Je veux un remboursement", "fr-CA", intents=("refund",)) == ("refund", {})


async def test_an_answer_yields_only_to_a_sure_intent():
    asked = {"intents": ("refund",), "asked": Slot(name="note", entity="sys.any")}
    assert await hear("the money came back late", **asked) == ("", {"note": "the money came back late"})
    assert await hear("I want a refund", **asked) == ("refund", {})


def test_every_system_entity_has_a_finder():
    assert set(FINDERS) == set(SYSTEM_ENTITIES)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(
        st.sampled_from(
            [
                "1",
                "99999999999",
                ":",
                "/",
                " ",
                "-",
                ".",
                "٣",
                "²",
                "$",
                "May ",
                " years ago",
                "ſ",
                "\0",
                "one ",
            ]
        )
    ),
    st.sampled_from(["en", "de-CH", "ar", "xx", "zh-Hant", ""]),
)
def test_no_text_makes_a_finder_crash(pieces, language):
    text = "".join(pieces)
    for finder in FINDERS.values():
        assert all(
            0 <= start < end <= len(text) for start, end, _ in finder(CustomerText(text, language, "UTC"))
        )
