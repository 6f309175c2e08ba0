"""AnalyzeContent: one party's message in, and the bot's reply or the companion's guidance out."""

import asyncio
import time

from playcall.core.errors import BadInput, Forbidden, PlaycallError
from playcall.core.messages import as_plain_text
from playcall.dialogflow import suggestions
from playcall.dialogflow.conversations import message, participant_named
from playcall.dialogflow.names import Name
from playcall.dialogflow.replies import response_messages, session_parameters
from playcall.dialogflow.status import Code, Status, Unsupported, status_of
from playcall.dialogflow.wire import Json, Message, plain, refuse_fields
from playcall.engine.records.requests import Event, Reply
from playcall.gateway.chat import TurnOptions
from playcall.gateway.client import Playcall
from playcall.store.journal.conversations import TranscriptMessage

GUIDANCE_SECONDS = 120
"""Well inside the 220 after which Google's client gives up on a call whose message was recorded."""
_UNSUPPORTED = "assist_query_params audio_input cx_current_page intent_input reply_audio_config"


async def analyze_content(playcall: Playcall, request: Message) -> Json:
    name, sender = await participant_named(playcall, request.participant)
    refuse_fields(_UNSUPPORTED, request)
    text, response = request.text_input.text, Json()
    match sender.role, request.WhichOneof("input"):
        case "person", "suggestion_input":
            use = await suggestions.decide(playcall, name, request.suggestion_input)
            fields = {"companion_suggestion": suggestions.guidance_of_call(name, use)}
            return _results(name, fields, use.id)
        case "person", "text_input":
            id = await playcall.participants.reply(sender, text, request.request_id)
        case "customer", "text_input" | "event_input":
            reply = await playcall.participants.send(sender, text, *_turn(request), request.request_id)
            id, response = reply.id, _bot_reply(name, reply)
        case "bot", _:
            raise Unsupported("Playcall records no messages of another automated agent.")
        case _:
            raise BadInput("An end user sends text or an event; a human agent, text or a suggestion input.")
    if text:
        sent = TranscriptMessage(cursor=0, at=time.time(), turn=id, by=sender.role, text=text)
        language = {"language_code": request.text_input.language_code}
        response["message"] = message(name, sent, id, sender.id) | language
    return response | await _guidance(playcall, name, id)


def _turn(request: Message) -> tuple[Json, TurnOptions]:
    parameters, event = plain(request.cx_parameters), request.event_input
    if request.query_params.HasField("payload"):
        parameters["payload"] = plain(request.query_params.payload)
    options = TurnOptions(language=request.text_input.language_code or event.language_code)
    if request.HasField("event_input"):
        options["event"] = Event(name=event.name, data=plain(event.parameters) or None)
    return parameters, options


def _bot_reply(name: Name, reply: Reply) -> Json:
    """Nothing while people have the conversation."""
    if not reply.messages:
        return {}
    handoff = {"conversation": name.conversation} if reply.owner in ("queue", "person") else None
    messages = response_messages(reply.messages, handoff=handoff, ended=reply.owner != "bot")
    return {
        "reply_text": "\n".join(filter(None, map(as_plain_text, reply.messages))),
        "automated_agent_reply": {
            "response_messages": messages,
            "parameters": session_parameters(reply),
            "automated_agent_reply_type": "FINAL",
        },
    }


async def _guidance(playcall: Playcall, name: Name, message_id: str) -> Json:
    """The message has been recorded, so nothing that goes wrong here fails the call."""
    try:
        async with asyncio.timeout(GUIDANCE_SECONDS):
            found = await playcall.companion.suggestion(name.conversation, message_id)
    except Forbidden:
        return {}
    except TimeoutError:
        return _failed(Status(Code.DEADLINE_EXCEEDED, f"There was no guidance within {GUIDANCE_SECONDS} s."))
    except PlaycallError as error:
        return _failed(status_of(error))
    if found is None:
        return {}
    if found.error:
        return _failed(Status(Code.INTERNAL, found.error))
    fields = {
        "companion_suggestion": suggestions.guidance(name, found),
        "latest_message": f"{name.up_to('conversations')}/messages/{found.message}",
        "suggestion_index": found.index,
    }
    return _results(name, fields, found.id)


def _results(name: Name, fields: Json, record: str) -> Json:
    response = fields | {"answer_record": suggestions.record_name(name, record)}
    return {"human_agent_suggestion_results": [{"generate_companion_suggestions_response": response}]}


def _failed(status: Status) -> Json:
    return {"human_agent_suggestion_results": [{"error": status.as_json()}]}
