"""What the companion gives, in Google's terms."""

from collections.abc import Iterable
from urllib.parse import urlsplit

import msgspec

from playcall.core.errors import BadInput, NotFound
from playcall.dialogflow import names
from playcall.dialogflow.names import Name
from playcall.dialogflow.wire import Json, Message, plain, struct
from playcall.engine.companion.records import AssistantAnswer, Decision, Source, Suggestion, ToolUse
from playcall.gateway.client import Playcall

_DECISIONS: dict[str, Decision] = {"CONFIRM": "confirm", "REVISE": "revise", "CANCEL": "reject"}


def record_name(name: Name, id: str) -> str:
    return f"{name.project}/answerRecords/{id}"


def guidance(name: Name, suggestion: Suggestion) -> Json:
    """A `CompanionSuggestion`."""
    fields: Json = {
        "suggested_reply": suggestion.reply,
        "suggested_action": "\n".join(suggestion.actions),
        "explanation": suggestion.reason,
        "knowledge_sources": [
            {
                "knowledge_article_url": one.uri,
                "knowledge_article_title": one.title,
                "knowledge_snippet": one.text,
            }
            for one in suggestion.sources
        ],
        "tool_calls": tool_calls(name, suggestion.calls),
    }
    if suggestion.sources:
        fields["grounding_metadata"] = {"grounding_chunks": [_chunk(source) for source in suggestion.sources]}
    if entry := suggestion.entry:
        fields["instruction_source"] = {
            "display_name": entry.name,
            "display_details": entry.description,
            "condition": entry.condition,
            "actions": [{"description": step} for step in entry.steps],
            "trigger_event": None if entry.trigger == "never" else entry.trigger.upper(),
            "disable_suggested_reply": not entry.suggest_reply,
        }
    return {"guidances": [fields]}


def guidance_of_call(name: Name, use: ToolUse) -> Json:
    """A `CompanionSuggestion` that gives a proposed call's status."""
    trigger = {"triggering_tool_call_answer_records": [record_name(name, use.id)]}
    return {"guidances": [{"tool_calls": tool_calls(name, [use])} | trigger]}


def reactive_response(name: Name, answer: AssistantAnswer) -> Json:
    supports = [
        {
            "segment": dict(zip(("start_index", "end_index"), cited.in_bytes(answer.text), strict=True))
            | {"text": cited.text},
            "grounding_chunk_indices": list(cited.sources),
        }
        for cited in answer.citations
    ]
    grounding = {
        "grounding_chunks": [_chunk(source) for source in answer.sources],
        "grounding_supports": supports,
        "web_search_queries": list(answer.searches),
    }
    return {
        "response": answer.text,
        "grounding_metadata": grounding,
        "tool_calls": tool_calls(name, answer.calls),
    }


def tool_calls(name: Name, uses: Iterable[ToolUse]) -> list[Json]:
    return [{"tool_call_info": _call_info(name, use), "text_update": use.warning} for use in uses]


async def decide(playcall: Playcall, name: Name, given: Message) -> ToolUse:
    """Carry out a `SuggestionInput`, and wait for the call's result."""
    id = names.parse(names.ANSWER_RECORD, given.answer_record).ids["answerRecords"]
    fields = plain(given)
    if (decision := _DECISIONS.get(fields.get("action", ""))) is None:
        raise BadInput(f"The action is one of {', '.join(_DECISIONS)}.")
    if (await playcall.companion.record(id)).conversation != name.conversation:
        raise NotFound(f"Conversation {name.conversation} has no answer record {id}.")
    return await playcall.companion.decide(id, decision, fields.get("parameters"))


def _call_info(name: Name, use: ToolUse) -> Json:
    proposed = use.state == "proposed"
    shared = {"tool": f"{name.project}/tools/{use.tool}", "action": use.action}
    if proposed or use.decided_by:
        shared["answer_record"] = record_name(name, use.id)
    call = shared | {
        "tool_display_name": use.tool,
        "input_parameters": struct(use.arguments),
        "state": "NEEDS_CONFIRMATION" if proposed else "TRIGGERED",
    }
    output = use.output if isinstance(use.output, str) else msgspec.json.encode(use.output).decode()
    results: dict[str, Json] = {
        "ok": {"content": output},
        "error": {"error": {"message": output}},
        "unknown": {"error": {"message": f"Nobody knows whether this happened. Do not repeat it. {output}"}},
        "rejected": {"error": {"message": "The human agent cancelled this call."}},
    }
    return {
        "tool_call": call,
        "tool_call_result": shared | results[use.state] if use.state in results else None,
    }


def _chunk(source: Source) -> Json:
    fields = {"uri": source.uri, "title": source.title}
    if source.web:
        return {"web": fields | {"domain": urlsplit(source.uri).hostname}}
    return {"retrieved_context": fields | {"text": source.text}}
