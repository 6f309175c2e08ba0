"""Turns for clients that, like Dialogflow's, have a session id and nothing else.

They send no turn ids, hold no cursor, reuse the id after a conversation has ended,
and do not separate trusted parameters from others.
"""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
from pydantic import BaseModel

from playcall.core.errors import BadInput, Ended, NotFound, PlaycallError, Unavailable
from playcall.engine.records.requests import Reply
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.chat import Chat, TurnOptions
from playcall.gateway.service import Service, new_id
from playcall.playbooks.definitions.auth import FromConversation
from playcall.playbooks.release import Release
from playcall.store.access import sessions
from playcall.store.access.sessions import Attempt, SessionConversation, Unseen
from playcall.store.journal.journal import JournalEntry
from playcall.store.live import LiveEvent
from playcall.store.releases import agents
from playcall.store.store import Transaction

MAX_WAIT = 60
CONTEXT = ("payload", "end_user_metadata")
"""Parameters that hold what the client sends beside the session's own. They are always trusted."""
_PLAIN = re.compile(r"[A-Za-z0-9_+@-][A-Za-z0-9_.:+@-]{0,99}")


@dataclass(frozen=True)
class Delivery:
    conversation: str
    release: Release
    unseen: Unseen
    reply: Reply | None = None


class Sessions(Service):
    async def agent(self, name: str) -> str:
        """The agent with this name or Dialogflow id. While only one is deployed, any name means that one."""
        deployed = await self._store.read(agents)
        if name in deployed or len(deployed) == 1:
            return name if name in deployed else deployed[0]
        for agent in deployed:
            if (await self._backend.releases.current(agent)).agent.dialogflow_ids.get(name) == "agent":
                return agent
        raise NotFound(
            f"No deployed agent is named {name}. Use one's name, or add `dialogflow_ids: {{{name}: agent}}` "
            "to its agent.yaml."
        )

    async def stream(
        self, agent: str, session: str, text: str, parameters: Mapping[str, Any], options: TurnOptions
    ) -> AsyncIterator[LiveEvent | Delivery]:
        """As `Chat.stream`. A request that repeats one which has had no answer is the same turn."""
        name, agent_name = await self._authorise(agent, session)
        digest = hashlib.sha256(msgspec.json.encode((text, parameters, options), order="sorted")).digest()
        chat, ended = Chat(self._backend, self.principal), ""
        while True:
            current, attempt, release_id = await self._store.write(_enter, name, agent_name, digest, ended)
            turn = options | TurnOptions(id=attempt.turn, agent=agent_name, follows=current.follows)
            try:
                release = await self._backend.releases.of(release_id, agent_name or self.principal.agent)
                turn = _for_release(release, turn, parameters)
                async for event in chat.stream(current.conversation, text, **turn):
                    if isinstance(event, Reply):
                        unseen = await self._store.write(_deliver, current, attempt, event)
                        yield Delivery(current.conversation, release, unseen, event)
                    else:
                        yield event
                return
            except Unavailable:
                raise
            except PlaycallError as error:
                await self._store.write(sessions.refused, current.conversation, attempt.turn)
                if not isinstance(error, Ended) or agent_name is None or options.get("tool_result"):
                    raise
                ended = current.conversation

    async def listen(self, agent: str, session: str, *, wait: float, after: int | None = None) -> Delivery:
        """Wait up to `wait` seconds for messages that no turn asked for. It starts no turn or conversation."""
        name, agent_name = await self._authorise(agent, session)
        if not 0 <= wait <= MAX_WAIT:
            raise BadInput(f"The wait must be from 0 to {MAX_WAIT} seconds.")
        current = (
            await self._store.read(sessions.latest, name, agent_name)
            if agent_name
            else SessionConversation(name)
        )
        if current is None:
            raise NotFound(f"Session {session} has had no turn.")
        chat = Chat(self._backend, self.principal)
        release = await self._backend.releases.get((await chat.conversation(current.conversation)).release)
        unseen = await self._store.write(sessions.take_unseen, current, None, after)
        if wait and not (unseen.messages or unseen.handed_over or unseen.owner == "nobody"):
            with suppress(TimeoutError):
                async with (
                    asyncio.timeout(wait),
                    aclosing(chat.follow(current.conversation, after=unseen.cursor)) as pages,  # type: ignore[type-var]
                ):
                    async for messages in pages:
                        if any(map(sessions.is_pushed, messages)):
                            break
            unseen = await self._store.write(sessions.take_unseen, current, None, after)
        return Delivery(current.conversation, release, unseen)

    async def trace(self, delivery: Delivery) -> list[JournalEntry]:
        """The journal from the reply before the delivery's own up to that one. Empty for a customer."""
        conversation = delivery.conversation
        if delivery.reply is None or not self.principal.may(Permission.TRACE, conversation):
            return []
        await self._backend.dispatcher.settled(conversation)
        return await self._store.read(sessions.entries_of_turn, conversation, delivery.reply.id)

    async def _authorise(self, agent: str, session: str) -> tuple[str, str | None]:
        """The session's name and its agent. A caller that is confined to one conversation has no choice of either."""
        if self.principal.conversation is not None:
            self.principal.require(Permission.CHAT, session)
            return session, None
        self.principal.require(Permission.CHAT)
        # `=` separates a session's name from a conversation's number, so a plain name has none.
        if not _PLAIN.fullmatch(session):
            session = f"session={hashlib.sha256(session.encode()).hexdigest()[:32]}"
        return session, await self.agent(agent)


def _for_release(release: Release, turn: TurnOptions, parameters: Mapping[str, Any]) -> TurnOptions:
    turn = turn | sort_parameters(release, parameters)
    if playbook := turn.get("playbook"):
        ids = release.agent.dialogflow_ids
        part = ids.get(f"playbooks/{playbook}") or ids.get(playbook, playbook)
        turn["playbook"] = part.removeprefix("playbooks/")
    return turn


def sort_parameters(release: Release, given: Mapping[str, Any]) -> TurnOptions:
    """Each value travels as the agent needs it: as a secret, as trusted, or as an ordinary parameter."""
    secrets = {name: given[name] for name in _secret_names(release) if given.get(name) is not None}
    if wrong := sorted(name for name, value in secrets.items() if not isinstance(value, str)):
        raise BadInput(f"A tool takes {', '.join(wrong)} as a secret, which must be a string.")
    vouched = {*CONTEXT, *(name for name, declared in release.agent.parameters.items() if declared.trusted)}
    rest = {name: value for name, value in given.items() if name not in _secret_names(release)}
    return TurnOptions(
        secrets=secrets,
        trusted={name: value for name, value in rest.items() if name in vouched},
        parameters={name: value for name, value in rest.items() if name not in vouched},
    )


@lru_cache(maxsize=256)
def _secret_names(release: Release) -> frozenset[str]:
    def within(value: object) -> Iterator[str]:
        if isinstance(value, FromConversation):
            yield value.secret
        elif isinstance(value, BaseModel | dict):
            for inner in dict(value).values():
                yield from within(inner)

    return frozenset((*within(release.tools), *within(release.webhooks)))


def _enter(
    tx: Transaction, session: str, agent: str | None, digest: bytes, ended: str
) -> tuple[SessionConversation, Attempt, str | None]:
    current = sessions.current(tx, session, agent, ended) if agent else SessionConversation(session)
    attempt = sessions.attempt(tx, current.conversation, digest, new_id())
    return current, attempt, sessions.release_of(tx, current.conversation)


def _deliver(tx: Transaction, current: SessionConversation, attempt: Attempt, reply: Reply) -> Unseen:
    sessions.answered(tx, current.conversation, attempt)
    return sessions.take_unseen(tx, current, reply.owner)
