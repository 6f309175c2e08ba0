"""Conversations, their participants and their messages, in version 2 of Google's API."""

import operator
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from playcall.core.errors import BadInput
from playcall.core.messages import as_plain_text
from playcall.dialogflow import names
from playcall.dialogflow.names import Name
from playcall.dialogflow.replies import response_messages
from playcall.dialogflow.status import AlreadyExists, Unsupported
from playcall.dialogflow.wire import Json, Message, page_of, plain, timestamp
from playcall.gateway.admin.search import Query
from playcall.gateway.client import Playcall
from playcall.gateway.service import new_id
from playcall.store.access.participants import Participant, Party
from playcall.store.journal.conversations import TranscriptMessage

_PARTIES: dict[str, Party] = {"END_USER": "customer", "HUMAN_AGENT": "person", "AUTOMATED_AGENT": "bot"}
_ROLES: dict[str, str] = {party: role for role, party in _PARTIES.items()} | {"system": "AUTOMATED_AGENT"}
_STAGES = {"bot": "VIRTUAL_AGENT_STAGE", "nobody": None}
_LIFECYCLE = re.compile(r'\s*lifecycle_state\s*=\s*"?(IN_PROGRESS|COMPLETED)"?\s*')
_TIME = re.compile(r'\s*create_time(_epoch_microseconds)?\s*(<=|>=|<|>|=)\s*"?([^"\s]{1,40})"?\s*')
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}


async def create_conversation(playcall: Playcall, request: Message) -> Json:
    project, given = names.parse(names.PROJECT, request.parent), request.conversation
    profile = names.parse(names.PROFILE, given.conversation_profile).ids["conversationProfiles"]
    if plain(given).get("conversation_stage") == "VIRTUAL_AGENT_STAGE":
        raise Unsupported("A conversation with the bot begins with DetectIntent. This one is with a person.")
    id = request.conversation_id or f"c{new_id()}"
    if not await playcall.participants.start(project.ids["projects"], id, profile):
        raise AlreadyExists(f"Conversation {id} exists already.")
    return await _conversation(playcall, project, id)


async def get_conversation(playcall: Playcall, request: Message) -> Json:
    name = names.parse(names.CONVERSATION, request.name)
    return await _conversation(playcall, name, name.conversation)


async def complete_conversation(playcall: Playcall, request: Message) -> Json:
    await playcall.participants.complete(names.parse(names.CONVERSATION, request.name).conversation)
    return await get_conversation(playcall, request)


async def list_conversations(playcall: Playcall, request: Message) -> Json:
    project, (size, cursor) = names.parse(names.PROJECT, request.parent), page_of(request, most=500, bits=63)
    if request.filter and not _LIFECYCLE.fullmatch(request.filter):
        raise BadInput('The filter is `lifecycle_state = "IN_PROGRESS"` or `lifecycle_state = "COMPLETED"`.')
    query = Query(owner="nobody" if "COMPLETED" in request.filter else None, limit=size)
    page = await playcall.search.find(query.model_copy(update={"cursor": cursor}))
    only_open = "IN_PROGRESS" in request.filter
    wanted = (one for one in page.conversations if not (only_open and one.owner == "nobody"))
    found = [await _conversation(playcall, project, one.id) for one in wanted]
    return {"conversations": found, "next_page_token": str(page.next or "")}


async def list_messages(playcall: Playcall, request: Message) -> Json:
    """Newest first. A token counts from the oldest, so it stays valid while new messages come."""
    name, (size, before) = names.parse(names.CONVERSATION, request.parent), page_of(request)
    tests = [_time_test(part) for part in request.filter.split(" AND ")] if request.filter else []
    found, spoken = [], Counter[str]()
    for said, author in await playcall.participants.transcript(name.conversation):
        # The messages of one reply share the id of its turn.
        id = f"{said.turn}-{spoken[said.turn]}" if spoken[said.turn] else said.turn
        spoken[said.turn] += 1
        if all(test(round(said.at * 1000) * 1000) for test in tests):
            found.append((said, id, author))
    end = len(found[:before])
    start = max(end - size, 0)
    return {
        "messages": [message(name, *one) for one in reversed(found[start:end])],
        "next_page_token": str(start or ""),
    }


async def create_participant(playcall: Playcall, request: Message) -> Json:
    name = names.parse(names.CONVERSATION, request.parent)
    if (role := _PARTIES.get(plain(request.participant).get("role", ""))) is None:
        raise BadInput(f"A participant's role is one of {', '.join(_PARTIES)}.")
    if request.participant.documents_metadata_filters:
        raise Unsupported(
            "Playcall does not support documents_metadata_filters. Bind the data store's `filter`."
        )
    return _participant(name, await playcall.participants.add(name.conversation, role))


async def get_participant(playcall: Playcall, request: Message) -> Json:
    return _participant(*await participant_named(playcall, request.name))


async def list_participants(playcall: Playcall, request: Message) -> Json:
    name, (size, start) = names.parse(names.CONVERSATION, request.parent), page_of(request)
    rest = (await playcall.participants.of(name.conversation))[start:]
    token = str((start or 0) + size) if len(rest) > size else ""
    return {"participants": [_participant(name, one) for one in rest[:size]], "next_page_token": token}


async def participant_named(playcall: Playcall, text: str) -> tuple[Name, Participant]:
    name = names.parse(names.PARTICIPANT, text)
    return name, await playcall.participants.get(name.conversation, name.ids["participants"])


def message(name: Name, said: TranscriptMessage, id: str, author: str) -> Json:
    conversation = name.up_to("conversations")
    return {
        "name": f"{conversation}/messages/{id}",
        "content": as_plain_text(said),
        "response_messages": response_messages([said]) if said.payload is not None else [],
        "participant": author and f"{conversation}/participants/{author}",
        "participant_role": _ROLES[said.by],
        "create_time": timestamp(said.at),
        "send_time": timestamp(said.at),
    }


async def _conversation(playcall: Playcall, name: Name, id: str) -> Json:
    found, profile = await playcall.participants.conversation(id)
    ended = found.owner == "nobody"
    return {
        "name": f"{name.project}/conversations/{id}",
        "conversation_profile": f"{name.project}/conversationProfiles/{profile}",
        "lifecycle_state": "COMPLETED" if ended else "IN_PROGRESS",
        "conversation_stage": _STAGES.get(found.owner, "HUMAN_ASSIST_STAGE"),
        "start_time": timestamp(found.started_at),
        "end_time": timestamp(found.updated_at) if ended else None,
    }


def _participant(name: Name, participant: Participant) -> Json:
    conversation = name.up_to("conversations")
    return {"name": f"{conversation}/participants/{participant.id}", "role": _ROLES[participant.role]}


def _time_test(condition: str) -> Callable[[int], bool]:
    """A test of a message's time, in microseconds."""
    if found := _TIME.fullmatch(condition):
        with suppress(ValueError, OverflowError):
            bound = int(found[3]) if found[1] else _microseconds(datetime.fromisoformat(found[3]))
            return lambda at: bool(_COMPARISONS[found[2]](at, bound))
    raise BadInput(
        "A filter compares create_time with an RFC 3339 time, or create_time_epoch_microseconds with a number."
    )


def _microseconds(time: datetime) -> int:
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1_000_000)
