"""Google's Dialogflow client, as a contact centre uses it: conversations, guidance and the assistant."""

import asyncio

import pytest
from google.api_core import exceptions
from starlette.responses import Response

from tests.support.companion import QUESTION, RETURNS, companion, in_order, stalling
from tests.support.google_clients import PROJECT, Assistant, texts
from tests.support.model import Says, call, chunks, finish

ABORTED, CANCELLED, INVALID, PRECONDITION = 10, 1, 3, 9
DAMAGED = {
    "name": "damaged",
    "condition": "An item arrived damaged.",
    "steps": ["Apologise.", "Ask for a photo."],
}
GUIDED = companion(tools=["policy"], guidance=[DAMAGED], use_playbooks=False)


def guide(asked):
    if "choose" in asked.functions:
        return call("choose", procedure="damaged", reason="It fits.")
    return (
        call("suggest", step=2, reply="Could you send a photo?") if "suggest" in asked.functions else "Yes."
    )


async def seated(engine, google, version="v2", transport="grpc", **settings):
    """A conversation with no bot, and its human agent."""
    await engine.deploy(companion(trigger="never", **settings))
    centre = google.centre(version, transport)
    await centre.create(engine.id)
    return centre, await centre.join(engine.id, "HUMAN_AGENT")


async def listed(call, **request):
    return await asyncio.to_thread(list, await call(request))


@pytest.mark.parametrize(("version", "transport"), [("v2", "rest"), ("v2beta1", "grpc")])
async def test_ask_be_refused_cancel_ask_again_get_a_cited_answer_and_give_feedback(
    engine, google, version, transport
):
    centre, agent = await seated(engine, google, version, transport)
    closed, cited = asyncio.Event(), f"Grüße, 退货 😀! {RETURNS} [1]"
    engine.model.companion = in_order(stalling("Let me think about it", closed), cited)
    async with Assistant(agent).open(google, QUESTION, version) as stream:
        first = (await stream.until("response_chunk"))[-1]
        stream.send(text_input="And this?")
        refusal = (await stream.until("status"))[-1]
        assert (refusal.status.code, refusal.status.message) == (ABORTED, "A request is already processing")
        assert not refusal.is_final and refusal.text_message_id != first.text_message_id

        stream.send(cancel_reactive_query={})
        stream.send(text_input=QUESTION)
        cancel = (await stream.until("status"))[-1]
        assert (cancel.status.code, cancel.status.message) == (
            CANCELLED,
            "Reactive query successfully cancelled by client.",
        )
        assert cancel.is_final and cancel.text_message_id == first.text_message_id
        await closed.wait()
        stream.close()
        *earlier, final = await stream.rest()

    answer = final.reactive_mode_final_response
    assert final.is_final and not any(response.is_final for response in earlier)
    assert answer.response == "".join(response.response_chunk for response in earlier) == cited
    (chunk,), (support,) = (
        answer.grounding_metadata.grounding_chunks,
        answer.grounding_metadata.grounding_supports,
    )
    assert (chunk.retrieved_context.uri, chunk.retrieved_context.title) == ("returns.md", "Returns")
    segment = support.segment
    assert answer.response.encode()[segment.start_index : segment.end_index].decode() == segment.text
    assert RETURNS in segment.text and support.grounding_chunk_indices == [0]
    assert [use.tool_call_info.tool_call.tool_display_name for use in answer.tool_calls] == ["policy"]

    async def update(paths, **feedback):
        record = {"name": final.answer_record, "answer_feedback": feedback}
        return await centre.records.update_answer_record(
            {"answer_record": record, "update_mask": {"paths": paths}}
        )

    detail = {"answer_relevance": "RELEVANT", "document_efficiency": "EFFICIENT"}
    await update(
        ["answer_feedback"], correctness_level="FULLY_CORRECT", agent_assistant_detail_feedback=detail
    )
    await update(["answer_feedback.clicked"], clicked=True, correctness_level="NOT_CORRECT")
    newest, oldest = await listed(
        centre.records.list_answer_records, parent=PROJECT, filter=f"conversation_id={engine.id}", page_size=1
    )
    feedback = newest.answer_feedback
    assert (newest.name, feedback.correctness_level.name, feedback.clicked) == (
        final.answer_record,
        "FULLY_CORRECT",
        True,
    )
    assert feedback.agent_assistant_detail_feedback == type(feedback.agent_assistant_detail_feedback)(detail)
    assert (newest.agent_assistant_record.reactive_companion_suggestion, "answer_feedback" in oldest) == (
        answer,
        False,
    )
    with pytest.raises(exceptions.BadRequest, match="mask"):
        await update(["name"])


async def test_streams_share_the_one_query_and_outlive_a_querys_errors(engine, google):
    centre, agent = await seated(engine, google)
    broken = Response("".join(chunks(Says("First words that break off"))[:3]), media_type="text/event-stream")
    engine.model.companion = in_order(
        "A first answer is held back.",
        stalling("Let me think about it", asyncio.Event()),
        broken,
        "Other words.",
    )
    async with Assistant(agent).open(google, "Hello?") as first:
        await first.until("reactive_mode_final_response")
    async with Assistant(agent).open(google, "Why?") as one:
        await one.until("response_chunk")
        async with Assistant(agent).open(google, "How?") as two:
            assert (await two.until("status"))[-1].status.code == ABORTED
            two.send(cancel_reactive_query={})
            assert [(await stream.until("status"))[-1].status.code for stream in (one, two)] == [
                CANCELLED
            ] * 2
        one.send(cancel_reactive_query={})
        one.send(text_input=" ")
        assert [(await one.until("status"))[-1].status.code for _ in range(2)] == [PRECONDITION, INVALID]
        one.send(text_input="When?")
        *earlier, final = await one.until("reactive_mode_final_response")
        assert final.reactive_mode_final_response.response == "Other words."
        assert "Other" not in "".join(response.response_chunk for response in earlier)
        one.send(participant=f"{agent}0", text_input="Who?")
        with pytest.raises(exceptions.InvalidArgument, match="keeps the participant"):
            await one.rest()

    refused = [
        (await centre.join(engine.id, "END_USER"), exceptions.InvalidArgument),
        (f"{agent}0", exceptions.NotFound),
    ]
    for participant, error in [*refused, ("", exceptions.InvalidArgument)]:
        with pytest.raises(error):
            async with Assistant(participant).open(google, "Why?") as stream:
                await stream.rest()


async def test_a_write_waits_for_confirmation_on_the_stream_or_by_analyze_content(engine, google):
    centre, agent = await seated(engine, google)

    async def proposal(stream):
        final = (await stream.until("reactive_mode_final_response"))[-1].reactive_mode_final_response
        proposed = final.tool_calls[-1].tool_call_info.tool_call
        assert (proposed.action, proposed.state.name) == ("createRefund", "NEEDS_CONFIRMATION")
        return proposed.answer_record

    engine.model.companion = in_order(*(call("createRefund", order_id=f"A-{n}", amount=30) for n in (1, 2)))
    async with Assistant(agent).open(google, "Refund A-1") as stream:
        record = await proposal(stream)
        assert not engine.shop.refunds
        changed = {"order_id": "A-1", "amount": 20}
        stream.send(suggestion_input={"answer_record": record, "action": "CONFIRM", "parameters": changed})
        done = (await stream.until("intermediate_tool_call_events"))[-1]
        result = done.intermediate_tool_call_events.tool_call_suggestions[0].tool_call_info.tool_call_result
        assert (done.is_final, result.content, result.answer_record) == (True, '{"refunded":"A-1"}', record)
        stream.send(text_input="Refund A-2")
        given = {"answer_record": await proposal(stream), "action": "CANCEL"}

    response = await centre.participants.analyze_content({"participant": agent, "suggestion_input": given})
    suggestion = response.human_agent_suggestion_results[0].generate_companion_suggestions_response
    (use,) = suggestion.companion_suggestion.guidances[0].tool_calls
    assert "cancelled" in use.tool_call_info.tool_call_result.error.message
    assert [body for _, body in engine.shop.refunds] == [changed]

    await centre.create(f"{engine.id}-b")
    with pytest.raises(exceptions.NotFound):
        elsewhere = await centre.join(f"{engine.id}-b", "HUMAN_AGENT")
        await centre.participants.analyze_content({"participant": elsewhere, "suggestion_input": given})


@pytest.mark.parametrize(("version", "transport"), [("v2", "grpc"), ("v2beta1", "rest")])
async def test_a_conversation_with_no_bot_from_start_to_end(engine, google, version, transport):
    await engine.deploy(GUIDED)
    engine.model.companion = guide
    centre = google.centre(version, transport)
    created = await centre.create(engine.id)
    assert (created.name, created.conversation_stage.name) == (
        f"{PROJECT}/conversations/{engine.id}",
        "HUMAN_ASSIST_STAGE",
    )
    with pytest.raises(exceptions.Conflict, match="exists already"):
        await centre.create(engine.id)
    with pytest.raises(exceptions.NotFound, match="no profile"):
        await centre.create(profile="nope")
    customer, agent = [await centre.join(engine.id, role) for role in ("END_USER", "HUMAN_AGENT")]
    parties = await listed(centre.participants.list_participants, parent=created.name, page_size=1)
    assert [(one.name, one.role.name) for one in parties] == [(customer, "END_USER"), (agent, "HUMAN_AGENT")]
    assert await centre.participants.get_participant({"name": agent}) == parties[1]

    heard, again = [
        await centre.say(customer, "It came damaged. Can orders be returned?", request_id="r 1") for _ in "12"
    ]
    given = heard.human_agent_suggestion_results[0].generate_companion_suggestions_response
    (guidance,) = given.companion_suggestion.guidances
    assert (given.latest_message, given.suggestion_index, heard.reply_text) == (heard.message.name, 1, "")
    assert (guidance.suggested_action, guidance.suggested_reply) == (
        "Ask for a photo.",
        "Could you send a photo?",
    )
    assert (guidance.instruction_source.display_name, guidance.explanation) == ("damaged", "It fits.")
    assert guidance.knowledge_sources[0].knowledge_article_url == "returns.md"
    assert again.human_agent_suggestion_results == heard.human_agent_suggestion_results
    answered = await centre.say(agent, "Sorry. A photo, please?")

    messages = await listed(centre.conversations.list_messages, parent=created.name, page_size=1)
    assert [(one.name, one.participant, one.content) for one in messages] == [
        (said.message.name, said.message.participant, said.message.content) for said in (answered, heard)
    ]
    newer = f'create_time > "{messages[1].create_time.rfc3339()}"'
    assert await listed(centre.conversations.list_messages, parent=created.name, filter=newer) == messages[:1]

    for _ in range(2):
        assert (await centre.conversations.complete_conversation({"name": created.name})).lifecycle_state == 2
    running = await centre.create()
    for state, wanted in [("COMPLETED", created), ("IN_PROGRESS", running)]:
        found = await listed(
            centre.conversations.list_conversations, parent=PROJECT, filter=f'lifecycle_state = "{state}"'
        )
        assert [one.name for one in found] == [wanted.name]
    with pytest.raises(exceptions.BadRequest, match="has ended"):
        await centre.say(customer, "One more thing")


async def test_failed_guidance_does_not_fail_the_message(engine, google):
    await engine.deploy(GUIDED)
    engine.model.companion = lambda asked: Response(status_code=400)
    centre = google.centre()
    await centre.create(engine.id)
    response = await centre.say(await centre.join(engine.id, "END_USER"), "It came damaged")
    assert response.human_agent_suggestion_results[0].error.code == 13
    assert await engine.texts() == [("customer", "It came damaged")]


async def test_a_conversation_of_the_bot_is_served_before_and_after_its_escalation(engine, google):
    await engine.deploy(GUIDED)
    engine.model.answers("Hello.", "Which order?", finish("ESCALATED", "Damaged."))
    engine.model.companion = lambda asked: guide(asked) if "damaged!" in asked or "Why" in asked else ""
    session, centre = google.session(engine.id), google.centre("v2beta1")
    await session.say("hi")
    name = f"{PROJECT}/conversations/{engine.id}"
    assert (
        await centre.conversations.get_conversation({"name": name})
    ).conversation_stage.name == "VIRTUAL_AGENT_STAGE"
    customer, agent = [await centre.join(engine.id, role) for role in ("END_USER", "HUMAN_AGENT")]
    assert (await centre.say(customer, "my order")).reply_text == "Which order?"
    with pytest.raises(exceptions.FailedPrecondition):
        await centre.say(agent, "Too early")

    await session.say("a person")
    assert (await centre.say(customer, "It came damaged!")).human_agent_suggestion_results
    replied = await centre.say(agent, "A person here.")
    assert (await engine.playcall.desk.ticket_of(engine.id)).state == "held"
    assert texts(await session.listen()) == ["A person here."]
    messages = await listed(centre.conversations.list_messages, parent=name)
    assert (messages[0].name, messages[0].participant) == (replied.message.name, agent)
    assert len({one.name for one in messages}) == len(messages) == 8
    async with Assistant(agent).open(google, "Why?", "v2beta1") as stream:
        final = (await stream.until("answer_record"))[-1]
    with pytest.deprecated_call():
        record = await centre.records.get_answer_record({"name": final.answer_record})
    assert record.agent_assistant_record.reactive_companion_suggestion.response == "Yes."

    await centre.conversations.complete_conversation({"name": name})
    assert await engine.playcall.desk.tickets() == []
