"""Answer records, and the feedback that human agents give on them."""

import re
import time
from datetime import datetime
from typing import Any

from playcall.core.errors import BadInput
from playcall.dialogflow import names, suggestions
from playcall.dialogflow.names import Name
from playcall.dialogflow.wire import Json, Message, page_of, plain, timestamp
from playcall.engine.companion.records import AnswerRecord, AssistantAnswer, Feedback, Suggestion, ToolUse
from playcall.gateway.client import Playcall

_FILTER = re.compile(r'\s*conversation_id\s*=\s*"?([^"\s]+)"?\s*')
_DETAIL = "agent_assistant_detail_feedback"
_CORRECTNESS = ("NOT_CORRECT", "PARTIALLY_CORRECT", "FULLY_CORRECT")


async def get_answer_record(playcall: Playcall, request: Message) -> Json:
    name = names.parse(names.ANSWER_RECORD, request.name)
    return _record(name, await playcall.companion.record(name.ids["answerRecords"]))


async def list_answer_records(playcall: Playcall, request: Message) -> Json:
    project = names.parse(names.PROJECT, request.parent)
    size, cursor = page_of(request, default=10, most=100)
    if not (wanted := _FILTER.fullmatch(request.filter)) and request.filter:
        raise BadInput("The filter has the form `conversation_id=ID`.")
    found = await playcall.companion.records(
        wanted[1] if wanted else None, after=cursor or 0, limit=size + 1, newest_first=True
    )
    token = str(found[size - 1].cursor) if len(found) > size else ""
    return {"answer_records": [_record(project, record) for record in found[:size]], "next_page_token": token}


async def update_answer_record(playcall: Playcall, request: Message) -> Json:
    name = names.parse(names.ANSWER_RECORD, request.answer_record.name)
    given, mask = type(request.answer_record)(), request.update_mask
    only_feedback = all(path.startswith("answer_feedback") for path in mask.paths)
    if not mask.paths or "*" in mask.paths:
        given = request.answer_record
    elif mask.IsValidForDescriptor(given.DESCRIPTOR) and only_feedback:
        mask.MergeMessage(request.answer_record, given)
    else:
        raise BadInput("The update mask may name only answer_feedback and its fields.")
    feedback = _feedback(plain(given.answer_feedback))
    return _record(name, await playcall.companion.give_feedback(name.ids["answerRecords"], feedback))


def _feedback(given: Json) -> Feedback:
    def time_of(flag: str, key: str) -> float | None:
        if key in given:
            return datetime.fromisoformat(given[key]).timestamp()
        return time.time() if given.get(flag) else None

    level: Any = given.get("correctness_level")
    detail = given.get(_DETAIL, {})
    return Feedback(
        correctness=level.lower() if level in _CORRECTNESS else None,
        relevant={"RELEVANT": True, "IRRELEVANT": False}.get(detail.pop("answer_relevance", "")),
        clicked_at=time_of("clicked", "click_time"),
        displayed_at=time_of("displayed", "display_time"),
        details={_DETAIL: detail} if detail else None,
    )


def _record(name: Name, record: AnswerRecord) -> Json:
    content: Json = {}
    match record.content:
        case Suggestion():
            content = {"companion_suggestion": suggestions.guidance(name, record.content)}
        case AssistantAnswer():
            content = {"reactive_companion_suggestion": suggestions.reactive_response(name, record.content)}
        case ToolUse():
            content = {"companion_suggestion": suggestions.guidance_of_call(name, record.content)}
    return {
        "name": suggestions.record_name(name, record.id),
        "agent_assistant_record": content,
        "answer_feedback": record.feedback and _answer_feedback(record.feedback),
    }


def _answer_feedback(feedback: Feedback) -> Json:
    detail = (feedback.details or {}).get(_DETAIL)
    detail = dict(detail) if isinstance(detail, dict) else {}
    if feedback.relevant is not None:
        detail["answer_relevance"] = "RELEVANT" if feedback.relevant else "IRRELEVANT"
    fields: Json = {
        "correctness_level": feedback.correctness and feedback.correctness.upper(),
        _DETAIL: detail or None,
    }
    if feedback.clicked_at is not None:
        fields |= {"clicked": True, "click_time": timestamp(feedback.clicked_at)}
    if feedback.displayed_at is not None:
        fields |= {"displayed": True, "display_time": timestamp(feedback.displayed_at)}
    return fields
