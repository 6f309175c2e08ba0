"""What is masked, and that nothing is lost by it."""

import json

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from playcall.core.journal import EventKind
from playcall.core.masking import HIDDEN_HASH, Masker, mask_cards
from playcall.engine.records.commands import MoveToRelease
from playcall.engine.records.rules import rules_of
from playcall.store import blobs
from playcall.store.journal import journal
from tests.support.journals import CARD, SENSITIVE, Writer, release_with


@pytest.mark.parametrize(
    "card",
    [
        "4111111111111111",
        CARD,
        "4111-1111-1111-1111",
        "4111.1111.1111.1111",
        "4111 - 1111 - 1111 - 1111",
        "4111\u00a01111\u20131111\n1111",
        "４１１１ １１１１ １１１１ １１１１",
        "٤١١١ ١١١١ ١١١١ ١١١١",
        "3782 822463 10005",
        "3056 930902 5904",
        "5555 5555 5555 4444",
        "2223003122003222",
        "6011111111111117",
        "6205 5000 0000 0000 004",
    ],
)
@pytest.mark.parametrize("around", ["{}", "card:{}.", "卡号{}，", "order 77 {} 12/27 737"])
def test_cards_are_masked_as_people_type_them(card, around):
    text = around.format(card)
    assert mask_cards(text) == around.format("⟦card⟧")
    assert json.loads(Masker().document(json.dumps(text, ensure_ascii=False).encode())) == around.format(
        "⟦card⟧"
    )


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "402-1234567-1234567",
        "4006381333931",
        "9400111899223197428490",
        "1000000000000008",
        "+49 170 1234567",
        "2027-01-02 09:00:29.123456",
    ],
)
def test_other_long_numbers_are_left_alone(text):
    assert mask_cards(text) == text


@pytest.mark.parametrize(
    ("value", "text", "shown"),
    [
        ("DE89370400440532013000", "it is de89 3704 0044 0532 0130 00!", "it is ⟦x 1⟧!"),
        ("123-45-6789", "ssn123456789", "ssn⟦x 1⟧"),
        ("4821", "pin4821, order 148213", "pin⟦x 1⟧, order 148213"),
        ("LAN", "LAN is planning", "⟦x 1⟧ is planning"),
        ('p"a\\ss.*!', 'use p"a\\ss.*! now', "use ⟦x 1⟧ now"),
        ("山田太郎", "私は山田太郎です", "私は⟦x 1⟧です"),
        ("42", "42", "⟦x 1⟧"),
        ("42", "size 42", "size 42"),
    ],
)
def test_a_known_value_is_found_in_free_text(value, text, shown):
    assert Masker(values=(("x", value),)).text(text) == shown


def test_values_of_any_type_are_masked_under_their_name_and_the_engines_own_fields_are_not():
    masker = Masker(names=("name", "pin", "home", "ill"))
    values = {"pin": 250, "home": {"lines": ["1 Elm Row"]}, "ill": True, "copy": 250, "1 Elm Row": 1}
    body = {"id": "t250", "milliseconds": 250, "entry": {"name": "refund", "inputs": values}}
    masker.learn(body)
    hidden = {
        "pin": "⟦pin 1⟧",
        "home": {"lines": ["⟦home 1⟧"]},
        "ill": "⟦ill⟧",
        "copy": "⟦pin 1⟧",
        "⟦home 1⟧": 1,
    }
    assert masker.body(body) == body | {"entry": {"name": "refund", "inputs": hidden}}


def test_fields_are_masked_in_json_that_was_cut_short():
    masker = Masker(names=("pin", "home"))
    body = {"output": '[{"pin":"zq7351"},{"pin":7,"home":{"street":"Elm R… [cut]', "text": "It is zq7351"}
    masker.learn(body)
    output = '[{"pin":"⟦pin 1⟧"},{"pin":"⟦pin 2⟧","home":"⟦home⟧"'
    assert masker.body(body) == {"output": output, "text": "It is ⟦pin 1⟧"}


async def test_values_are_masked_before_hashing_even_if_named_later_in_the_turn(store, tmp_path):
    writer = await Writer(store).start(release_with(tmp_path, SENSITIVE))
    reply = await writer.turn(f"My pin is 73-51, card {CARD}", "So, 7351.", pin="7351")
    turn, answer = await writer.hashed()
    assert turn["text"] == "My pin is ⟦pin 1⟧, card ⟦card 1⟧"
    assert (answer["messages"], answer["parameters"]) == ([{"text": "So, ⟦pin 1⟧."}], {"pin": "⟦pin 1⟧"})
    assert (await store.read(journal.look_up, "c1", reply.id)).reply == reply


async def test_a_value_typed_before_it_became_sensitive_is_not_shown(store, tmp_path):
    writer = await Writer(store).start(release_with(tmp_path, SENSITIVE))
    await writer.turn("It is zq7351.")
    (name,) = await store.write(blobs.put, "c1", [b'{"note":"zq7351"}'])
    await writer.turn("That was my pin.", pin="zq7351")
    assert "zq7351" not in await writer.shown()
    assert await store.read(blobs.get, "c1", name, masked=True) == '{"note":"⟦pin 1⟧"}'.encode()
    assert await store.read(blobs.get, "c1", name) == b'{"note":"zq7351"}'


async def test_a_move_adds_the_new_releases_sensitive_names(store, tmp_path):
    writer = await Writer(store).start(release_with(tmp_path))
    await writer.turn("zq7351", pin="zq7351")
    rules = rules_of(release_with(tmp_path, SENSITIVE))
    move = MoveToRelease(release="next", rules=rules, names=())
    await writer.add((EventKind.COMMAND, move.command("m", "admin-1")))
    await writer.turn("hello", pin="zq7351")
    assert "zq7351" not in await writer.shown()


async def test_hashes_that_would_give_a_value_away_are_hidden(store, tmp_path):
    writer = await Writer(store).start(release_with(tmp_path, SENSITIVE))
    await writer.turn("7351", pin="7351")
    await writer.add(("other.step", {"prompt": {"blocks": ["shared", "own"]}, "use": {"once": "abc"}}))
    assert (await writer.hashed())[-1] == {
        "prompt": {"blocks": ["shared", HIDDEN_HASH]},
        "use": {"once": HIDDEN_HASH},
    }


async def test_masking_cards_can_be_turned_off(store, tmp_path):
    writer = await Writer(store).start(
        release_with(tmp_path, {"agent.yaml": {"privacy": {"mask_cards": False}}})
    )
    await writer.turn(CARD)
    assert CARD in await writer.shown()


PIECES = st.sampled_from(
    [
        '"pin":"\\ud800"',
        '"pin":{"\\udc00":1}',
        '"pin":',
        CARD,
        "zq7351",
        "ZQ 7351",
        "⟦pin 1⟧",
        "⟦card 1⟧",
        "⟦",
        '"',
        "\\",
        "\n",
    ]
) | st.text("a1 é")
TEXTS = st.lists(PIECES, max_size=5).map(" x ".join)
JSON = st.recursive(
    TEXTS | st.integers() | st.just(4111111111111111) | st.floats(allow_nan=False) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


async def test_any_body_comes_back_byte_for_byte_and_shows_no_value(store, tmp_path):
    writer, bodies = await Writer(store).start(release_with(tmp_path, SENSITIVE)), []

    @settings(
        derandomize=True, max_examples=120, database=None, deadline=None, suppress_health_check=HealthCheck
    )
    @given(st.fixed_dictionaries({"text": TEXTS, "data": JSON}))
    def draw(body):
        bodies.append(body)

    draw()
    bodies.append({"data": json.loads("[" * 600 + '"zq7351"' + "]" * 600)})
    await writer.turn("hello", pin="zq7351")
    await writer.add(*(("some.fact", body) for body in bodies))
    encoded = list(map(msgspec.json.encode, bodies))
    assert [entry.body for entry in await writer.entries(after=3)] == encoded
    names = await store.write(blobs.put, "c1", encoded)
    assert await store.read(lambda tx: [blobs.get(tx, "c1", name) for name in names]) == encoded
    for shown in (await writer.shown(), json.dumps(await writer.hashed())):
        assert not [value for value in (CARD, "4111111111111111", "zq7351", "ZQ 7351") if value in shown]
