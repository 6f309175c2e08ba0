from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.core.expressions.functions import FUNCTIONS, arity
from playcall.core.expressions.language import holds
from playcall.core.expressions.syntax import ExpressionError, bracketed, parse
from playcall.core.expressions.templates import render, resolve
from playcall.core.expressions.values import Scope, Undecided

NOW = datetime(2027, 1, 31, 9, 5, tzinfo=ZoneInfo("Europe/Paris"))
PARAMETERS = {
    "tries": 2.0,
    "code": "0",
    "name": "Río Marín",
    "lang": "en-US",
    "ok": True,
    "account-number": "007",
    "cart": [{"sku": "a", "price": 3}, {"sku": "b", "price": 30}],
    "tags": ["vip", "new"],
    "day": {"year": 2027, "month": 3, "day": 1},
    "sly": "$session.params.code",
}


def scope(**options):
    return Scope(values={"session": {"params": options.pop("params", PARAMETERS)}}, now=NOW, **options)


def spelt(text):
    return text.replace("@", "$session.params.").replace("#", "$sys.func.")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("True", True),
        ("@tries = 2", True),
        ("@TRIES >= 3", False),
        ('@tries = "2"', True),
        ("@code == '0' and @ok = true", True),
        ("@lang = en-US", True),
        ('@name = "río marín"', False),
        ('@name : "Mar"', True),
        ("@tags : vip", True),
        ("@account-number != null", True),
        ("@missing = null", True),
        ('@missing = ""', False),
        ('@missing != ""', True),
        ("@missing < 3", False),
        ("@missing < 3 OR @ok", True),
        ("@code = false", False),
        ("NOT (@tries = 1 OR @tries = 3)", True),
        ("@cart[1].price > @cart[0].price", True),
        ("@cart[2].price = null", True),
        ("#MATCH(@tags, @missing) = -1", True),
        ("#COUNT(@missing) = 0", True),
        ('#TO_NUMBER(#FORMAT_DATE(#NOW(), "H")) >= 5', True),
        ('@day > #NOW() AND @day < "2027-03-02"', True),
        ("@lang = ORDER OR @lang = NOTHING OR @lang = android", False),
    ],
)
def test_conditions(source, expected):
    assert holds(spelt(source), scope()) is expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("#ADD(0.1, 0.2)", 0.3),
        ("#MINUS(#MULTIPLY(@tries, 3), 1)", 5),
        ("#DIVIDE(10, 3)", 3.333),
        ("#DIVIDE(1, 0)", None),
        ("#ROUND(2.5)", 3),
        ('#FORMAT_DATE(#ADD_DATE(#NOW(), 1, "MONTHS"), "d MMMM yyyy", "fr")', "28 février 2027"),
        ('#APPEND(@missing, 1, [2, "3"])', [1, 2, "3"]),
        ('#REMOVE(@tags, "new")', ["vip"]),
        ("#UNIQUE([1, 2, 1])", [1, 2]),
        ('#JOIN(", ", [1, 2, 3], " and ")', "1, 2 and 3"),
        ('#CONCATENATE("(", #UPPER(@lang), ")")', "(EN-US)"),
        ("#MID(@name, 5, 3)", "Mar"),
        (r'#SUBSTITUTE("a1b22", "\d+", "\1")', r"a\1b\1"),
        ('#SPLIT("a, b", ", ")', ["a", "b"]),
        ('#FILTER(@cart, "$[?(AT.price > 5)].sku")', ["b"]),
        ('#GET_FIELD(#GET(@cart, 0), "sku")', "a"),
        ("#GET(@cart, -1)", None),
        ('#IF("@tries > 1", "many", #DIVIDE(1, 0))', "many"),
        ("#IF(@sly, 1, 2)", 2),
        ('#IS_CREDIT_CARD_NUMBER("4111 1111 1111 1111")', True),
        ('#IS_CREDIT_CARD_NUMBER("4111 1111 1111 1112")', False),
        (
            '#TO_PHONE_NUMBER("(650) 253-0000", "US")',
            {"country-code": "1", "area-code": "650", "number": "2530000"},
        ),
        ("#IS_FUTURE_DATE(@day)", True),
        ("""#TO_OBJECT('{"a": 1}')""", {"a": 1}),
        ('#URL_ENCODE("a&b c")', "a%26b+c"),
    ],
)
def test_functions(source, expected):
    assert resolve(spelt(source).replace("AT.", "@."), scope()) == expected


def test_a_template_fills_in_once_and_leaves_other_dollars():
    text = spelt("@nameさん: $50, $flowers, @tries tries (#LEN(')')), @day, @tags@missing, @sly.")
    assert render(text, scope()) == (
        "Río Marínさん: $50, $flowers, 2 tries (1), 2027-03-01, vip, new, $session.params.code."
    )


def test_randomness_comes_from_the_seed():
    def draws(seed):
        return resolve([spelt("#RAND()")] * 2, scope(seed=seed))

    assert draws("a") == draws("a") != draws("b")
    assert len(set(draws("a"))) == 2


GUARD = {"amount": 250, "text": "150", "none": None, "flag": True, "nan": float("nan"), "order": {"n": 1}}


@pytest.mark.parametrize(
    "source",
    [
        "amout <= 200",
        "amout = null",
        "text <= 200",
        "NOT (text > 200)",
        "none <= 200",
        "none != 200",
        "none = none",
        "flag < 200",
        "NOT (nan > 200)",
        "text != gold",
        "order.m != 1",
        "amount",
        "@missing != true",
        "$page.params.x = null",
        "amount > 200 AND amout < 500",
    ],
)
def test_a_strict_scope_tells_undecided_from_false(source):
    with pytest.raises(Undecided) as raised:
        holds(spelt(source), scope(names=GUARD, strict=True))
    assert "150" not in str(raised.value)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("amount <= 200", False),
        ("none = null OR none < 5", True),
        ("unknown = 1 OR order.n = 1", True),
        ("unknown = 1 AND amount < 0", False),
        ('["EUR", "150"] : text', True),
    ],
)
def test_a_strict_scope_decides_what_it_can(source, expected):
    assert holds(source, scope(names=GUARD, strict=True)) is expected


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("a =", "ends too early"),
        ("a = “b”", "column 5"),
        ("a = 1 b = 2", "column 7"),
        ("a AND b OR c", "AND is mixed with OR"),
        ("$sesion.params.a = 1", r"no \$sesion"),
        ("#ADDD(1)", "no function ADDD"),
        ("#MINUS(1)", "takes 2 arguments, not 1"),
        ("(" * 900 + "a" + ")" * 900, "at most 32 deep"),
        ("NOT " * 900 + "a", "at most 32 deep"),
        ("a OR " * 900 + "a", "at most 4000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_cause(source, cause):
    with pytest.raises(ExpressionError, match=cause):
        parse(spelt(source))


def test_brackets_are_added_as_dialogflow_groups():
    assert bracketed("a = 1 AND (b) OR c = 2 AND d") == "a = 1 AND ((b) OR c = 2) AND d"
    assert parse("amount < limit.max OR $session.params.x").names == {"amount", "limit"}


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["year", "hours", "a"]), inner)
    ),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(JSON, min_size=3, max_size=3), st.booleans())
def test_no_data_makes_an_expression_crash(values, strict):
    where = scope(params={"v": values}, strict=strict)
    sources = [f"@v[0] {sign} @v[1]" for sign in ("=", "!=", "<", ">=", ":")]
    sources += [f"#{name}({', '.join(f'@v[{i}]' for i in range(arity(name)[0]))}) = 1" for name in FUNCTIONS]
    for source in sources:
        with suppress(Undecided):
            assert holds(spelt(source), where) in (True, False)
