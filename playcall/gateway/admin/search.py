"""Listing, searching and inspecting conversations. It needs only the store."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from playcall.audit.reads import note_transcript_read
from playcall.core.errors import BadInput, TooLarge
from playcall.core.journal import EventKind
from playcall.core.records import Record
from playcall.engine.events import readable_body
from playcall.engine.records.requests import Owner, Turn
from playcall.gateway.auth.permissions import Permission, Principal
from playcall.playbooks.definitions.base import Duration, State
from playcall.store.journal import conversations, journal
from playcall.store.journal.conversations import Conversation, TranscriptMessage
from playcall.store.search import index
from playcall.store.search.index import ListedConversation
from playcall.store.store import Store, Transaction

MAX_TERMS = 64
_OPENING = 200
_END = 2**62


def parse_time(text: str) -> datetime:
    """A date, in UTC unless it has an offset, or a span before now. Raises `ValueError`."""
    try:
        if text.strip().endswith(tuple("smhdw")):
            return datetime.now(UTC) - timedelta(seconds=TypeAdapter[float](Duration).validate_python(text))
        return _zoned(datetime.fromisoformat(text.strip()))
    except (ValueError, OverflowError):
        raise ValueError(
            "write a time such as 2027-01-31 or 2027-01-31T09:30Z, or 12h for 12 hours ago"
        ) from None


def _zoned(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _if_text(change: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: change(value) if isinstance(value, str) else value)


# Read as a number, `2027` would be a second in 1970.
Time = Annotated[datetime, _if_text(parse_time), AfterValidator(_zoned)]
Value = str | bool | int | float


class Filters(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, str_max_length=1000)

    agent: str | None = None
    release: str | None = None
    owner: Annotated[Owner, _if_text(str.lower)] | None = None
    """Who has the conversation now. Nobody has a closed one."""
    outcome: Annotated[State, _if_text(str.upper)] | None = None
    """The conversation's state, which is PENDING until it has an outcome."""
    playbook: str | None = None
    """A playbook or flow that has run in it."""
    since: Time | None = None
    """It began at or after this time (UTC unless it has an offset), or in the last `30m`, `12h` or `7d`."""
    until: Time | None = None
    """It began before this time."""
    limit: int = Field(50, ge=1, le=500)
    cursor: int | None = Field(None, ge=0, le=_END)
    """The `next` of the page before."""


class Query(Filters):
    text: str = ""
    """Whole words, all of which occur in its messages or parameters."""
    value: Value | None = None
    """The whole value that some parameter has had."""
    parameters: dict[str, Value] = {}
    """The whole values that these parameters have had. `customer.id` names a part of an object."""


class Page(Record, frozen=True, kw_only=True):
    conversations: list[ListedConversation]
    next: int | None
    """The cursor of the next page, if there is one."""


class Inspection(Record, frozen=True, kw_only=True):
    conversation: Conversation
    messages: list[TranscriptMessage]


class Search:
    def __init__(
        self, store: Store, principal: Principal, settled: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """`settled` waits for the journal events that this process has yet to store."""
        self._store, self.principal, self._settled = store, principal, settled

    async def find(self, query: Query) -> Page:
        """The conversations that meet every condition, newest first, with all turns answered so far."""
        from playcall.store.search.indexing import catch_up, index_key

        await self._authorise()
        wanted, key = _terms(query), await index_key(self._store)
        await catch_up(self._store, key)
        given = {"agent": query.agent, "release": query.release, "owner": query.owner, "state": query.outcome}
        fields = {name: str(value) for name, value in given.items() if value is not None}
        start = index.position_of(query.since.timestamp()) if query.since else 1
        stop = index.position_of(query.until.timestamp()) if query.until else _END
        span = range(start, stop if query.cursor is None else min(stop, query.cursor))
        found = await self._store.read(index.find, index.hashed(key, wanted), fields, span, query.limit + 1)
        page = found[: query.limit]
        return Page(conversations=page, next=page[-1].position if len(found) > len(page) else None)

    async def status(self, conversation: str) -> Conversation:
        """With sensitive values masked."""
        await self._authorise()
        if not conversation.isprintable():
            raise BadInput("That is not the id of a conversation.")
        return await self._store.read(conversations.get, conversation, masked=True)

    async def inspect(self, conversation: str) -> Inspection:
        """A conversation's status, and its whole transcript, with sensitive values masked."""
        found = await self.status(conversation)
        await self._store.write(note_transcript_read, conversation, self.principal.actor)
        messages = await self._store.read(conversations.transcript, conversation, masked=True)
        return Inspection(conversation=found, messages=messages)

    async def openings(self, listed: Sequence[ListedConversation]) -> dict[str, str]:
        """The start of each conversation's first message from the customer, masked."""

        def first(tx: Transaction, conversation: str) -> str:
            turns = journal.entries(tx, conversation, kinds=[EventKind.TURN], limit=2, masked=True)
            texts = (turn.text for turn in map(readable_body, turns) if isinstance(turn, Turn))
            return next(filter(None, texts), "")[:_OPENING]

        self.principal.require(Permission.SEARCH)
        return await self._store.read(lambda tx: {each.id: first(tx, each.id) for each in listed})

    async def _authorise(self) -> None:
        self.principal.require(Permission.SEARCH)
        if self._settled:
            await self._settled()


def _terms(query: Query) -> set[str]:
    from playcall.store.search import terms

    wanted = terms.of_words(query.text)
    if query.text and not wanted:
        raise BadInput("The text has no words to search for.")
    values: list[tuple[str, Any]] = [*query.parameters.items(), ("", query.value)]
    wanted |= {terms.of_value(name, terms.text_of(value)) for name, value in values if value is not None}
    if query.playbook is not None:
        wanted.add(terms.of_playbook(query.playbook))
    if len(wanted) > MAX_TERMS:
        raise TooLarge(f"The search has {len(wanted)} words and values; the limit is {MAX_TERMS}.")
    return wanted
