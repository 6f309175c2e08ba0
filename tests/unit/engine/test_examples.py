"""Which examples a prompt holds, and the record of why."""

from playcall.core.journal import EventKind
from tests.support.talk import Talk


def example(name, user, **more):
    return {"name": name, "actions": [{"user": user}, {"agent": f"answer to {name}"}], **more}


async def choose(tmp_path, examples, text, **settings):
    """Gives the prompt, and each example's name, whether it was used, and why."""
    talk = Talk(
        tmp_path, {"agent.yaml": {"model": settings}, "playbooks/steering.yaml": {"examples": examples}}
    )
    await talk.say(text, "I see.")
    (called,) = talk.bodies(EventKind.MODEL)
    return talk.prompts[0], called.call.prompt.examples.expand(talk.release.playbooks["steering"].examples)


async def test_a_call_records_which_examples_were_used_or_dropped_and_why(tmp_path):
    examples = [
        example("pinned", "good morning", selection="always"),
        example("hidden", "my kettle is dented", selection="never"),
        example("german", "mein Wasserkocher", language="de"),
        example("matched", "something else entirely", match="user:DENTED"),
        example("close", "my kettle arrived dented"),
        example("far", "what are your opening hours"),
    ]
    prompt, record = await choose(tmp_path, examples, "my kettle is dented", dynamic_examples=2)
    assert record == [
        ("pinned", True, "always"),
        ("hidden", False, "never"),
        ("german", False, "language"),
        ("matched", True, "word match"),
        ("close", True, "relevance"),
        ("far", False, "relevance"),
    ]
    assert [f"answer to {name}" in prompt for name, _, _ in record] == [used for _, used, _ in record]


async def test_examples_that_do_not_fit_the_budget_are_recorded_as_dropped(tmp_path):
    examples = [example(f"e{number}", "word " * 20, selection="always") for number in range(60)]
    prompt, record = await choose(tmp_path, examples, "hello", token_budget=1500)
    assert {(used, why) for _, used, why in record} == {(True, "always"), (False, "budget")}
    assert len(prompt.system) + len(str(prompt.contents)) < 1500 * 4
