import asyncio

from playcall.core.model_messages import UserMessage
from playcall.models.ranking.examples import MAX_INDEXES, ExampleChooser
from playcall.playbooks.release import Release
from tests.unit.ranking.encoders import TopicModel

SAID = {"refund": "I want a refund", "parcel": "where is my parcel", "login": "reset the password"}
EXAMPLES = [{"name": name, "actions": [{"user": text}]} for name, text in SAID.items()]


def release(examples=EXAMPLES, limit=1, id="r"):
    playbook = {"goal": "Help.", "examples": examples}
    agent = {"name": "shop", "start": "main", "model": {"dynamic_examples": limit}}
    return Release(id=id, agent=agent, playbooks={"main": playbook, "child": playbook})


async def choose(chooser, *said, of=None, playbook="main", language="en"):
    of = of or release()
    selection = await chooser.choose(
        of,
        playbook,
        costs=[10] * len(of.playbooks[playbook].examples),
        conversation=[UserMessage(text=each) if isinstance(each, str) else each for each in said],
        first_message="",
        language=language,
        budget=100,
    )
    return {used.name: used.score for used in selection.used}


async def test_no_model_is_loaded_when_all_examples_fit():
    model = TopicModel()
    assert await choose(ExampleChooser(model), "hello", of=release(limit=3)) == dict.fromkeys(SAID)
    assert model.loads == 0


async def test_a_short_answer_keeps_the_subject_and_a_new_request_changes_it():
    chooser = ExampleChooser(TopicModel())
    opening = ("my delivery is late and I am worried", "A-1001", "yes")
    assert list(await choose(chooser, *opening)) == ["parcel"]
    assert list(await choose(chooser, *opening, "also my login fails")) == ["login"]


async def test_a_child_is_ranked_by_its_input_summary_and_not_by_later_notes():
    notes = [UserMessage(text=text, note=True) for text in ("The delivery is late.", "refund money " * 5)]
    chooser = ExampleChooser(TopicModel())
    assert list(await choose(chooser, notes[0], playbook="child")) == ["parcel"]
    assert list(await choose(chooser, notes[0], "ok", notes[1], playbook="child")) == ["parcel"]


async def test_examples_and_messages_are_embedded_once():
    chooser = ExampleChooser(model := TopicModel())
    await asyncio.gather(*(choose(chooser, f"hello {number}") for number in range(3)))
    await choose(chooser, "money")
    await choose(chooser, "money")
    await choose(chooser, "money", "thanks")
    assert [model.encoded.count(text) for text in (*SAID.values(), "money", "thanks")] == [1] * 5


async def test_examples_that_cannot_be_chosen_change_no_score():
    others = [EXAMPLES[0] | {"selection": "never"}, EXAMPLES[0] | {"language": "de"}]
    plain = await choose(ExampleChooser(None), "a refund please")
    assert await choose(ExampleChooser(None), "a refund please", of=release(others + EXAMPLES)) == plain


async def test_old_indexes_are_forgotten():
    chooser = ExampleChooser(model := TopicModel())
    for number in (*range(MAX_INDEXES + 1), MAX_INDEXES, 0):
        await choose(chooser, "money", of=release(id=str(number)))
    chooser.close()
    assert model.loads == MAX_INDEXES + 2
