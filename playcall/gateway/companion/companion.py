"""The companion of whoever has a conversation: guidance that comes unasked, and an assistant to question."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from playcall.core.errors import BadInput, Conflict, NotFound
from playcall.engine.companion.calls import guarded
from playcall.engine.companion.records import AssistantAnswer, Chunk, Suggestion, ToolUse, record_id
from playcall.engine.companion.setup import profiles_of
from playcall.engine.machine import step
from playcall.engine.records import commands
from playcall.engine.records.effects import CallTool, ToolResult
from playcall.engine.records.requests import Turn
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.companion.answers import ATTEND, Answers, action_of, began_without_bot
from playcall.gateway.service import check_id, new_id
from playcall.gateway.validation import MAX_TURN_BYTES, validate_json, validate_parameters, validate_shape
from playcall.playbooks.definitions.companion import DEFAULT, Profile
from playcall.playbooks.release import Release
from playcall.store import companion_jobs
from playcall.store.companion import answer_records, situation
from playcall.store.live import LiveEvent
from playcall.store.releases import start_of
from playcall.store.tables import PREVIEW_PREFIX
from playcall.workflows.companion import CANCEL, RUN, TOOL_PREVIEW


class Companion(Answers):
    async def profiles(self, agent: str | None = None) -> dict[str, Profile]:
        if not any(map(self.principal.may, (Permission.VOUCH, Permission.AUTHOR))):
            self.principal.require(Permission.SUGGEST)
        return profiles_of(await self._backend.releases.current(agent))

    async def start(
        self,
        conversation: str,
        *,
        profile: str = DEFAULT,
        agent: str | None = None,
        language: str = "",
        parameters: Mapping[str, Any] = {},
        trusted: Mapping[str, Any] = {},
    ) -> bool:
        """Start a conversation between a customer and a person, with no bot and no ticket.

        False if an earlier call had started it, in which case nothing changes.
        """
        self.principal.require(Permission.VOUCH, check_id("conversation id", conversation))
        release = await self._backend.releases.current(agent)
        _validate_profile(release, profile)
        parameters, trusted, actor = dict(parameters), dict(trusted), self.principal.actor
        turn = Turn(id=ATTEND, text="-", language=language, parameters=parameters, trusted=trusted)
        validate_shape(turn)
        validate_parameters(turn, release)
        attend = commands.Attend(language=language, parameters=turn.parameters, trusted=turn.trusted)
        command = attend.command(ATTEND, actor)
        reply = await self._backend.dispatcher.command(conversation, command, start_of(conversation, release))
        if reply.refusal:
            raise Conflict(f"Conversation {conversation} has begun already.")
        choice = situation.ProfileChoice(profile=profile, language=language)
        return await self._store.write(situation.choose, conversation, actor, choice, once=True)

    async def use_profile(self, conversation: str, profile: str) -> None:
        """Serve a conversation that has begun with another profile's companion."""
        _validate_profile(await self._checked_release(conversation), profile)
        choice = situation.ProfileChoice(profile=profile)
        await self._store.write(situation.choose, conversation, self.principal.actor, choice)

    async def profile(self, conversation: str) -> str:
        release = await self._checked_release(conversation)
        return await self._store.read(situation.profile, conversation, release)

    async def _checked_release(self, conversation: str) -> Release:
        if not self.principal.may(Permission.VOUCH, check_id("conversation id", conversation)):
            await self.check(conversation)
        await self._backend.dispatcher.settled(conversation)
        return await self._release(conversation)

    async def reply(self, conversation: str, text: str, *, id: str | None = None) -> str:
        """Record what the person said in a conversation that `start` began, and give the message's id."""
        await self.check(conversation)
        validate_shape(Turn(id="", text=text))
        if not await self._store.read(began_without_bot, conversation):
            raise Conflict("This conversation began with the bot, so a person replies on its ticket.")
        # The customer's turns and commands share one space of ids.
        message = record_id("reply", check_id("message id", id or new_id()))
        return (await self._command(conversation, commands.SendReply(text=text), message)).id

    async def suggestion(self, conversation: str, message: str | None = None) -> Suggestion | None:
        """Wait for the guidance on a message, by default the latest.

        None if there is none: nothing applied, it would have been a repeat, or a newer message came first.
        """
        await self.check(conversation)
        with self._events(conversation) as next_event:
            async with self._timeout("The guidance"):
                while True:
                    under_way = await self._store.read(companion_jobs.find, conversation)
                    known = await self._situation(conversation)
                    if not under_way or message not in (None, known.latest):
                        break
                    # Each of the job's steps is an event, but only its end or a newer message changes the job.
                    await next_event()
                    while await self._store.read(companion_jobs.find, conversation) == under_way:
                        await next_event()
        wanted = message or known.latest
        return next((given for given in reversed(known.suggestions) if given.message == wanted), None)

    async def ask(
        self, conversation: str, query: str, *, id: str | None = None
    ) -> AsyncIterator[AssistantAnswer | Chunk | ToolUse]:
        """Gives the `AssistantAnswer` as running, then chunks and tool calls, then the `AssistantAnswer` as it ended.

        Raises `Conflict` at once while another query is running. The query goes on when the caller leaves;
        sending its `id` again resumes the stream.
        """
        await self.check(conversation)
        await self._check_current(conversation)
        if not query.strip():
            raise BadInput("The query is empty.")
        validate_shape(Turn(id="", text=query))
        record = record_id(conversation, check_id("query id", id or new_id()))
        answer, shown = AssistantAnswer(id=record, query=query, state="running"), Chunk(attempt=1, text="")
        with self._events(conversation, record) as next_event:
            job = await self._store.write(answer_records.ask, conversation, self.principal.actor, answer)
            await self._signal(RUN, job)
            yield answer
            if job is None:
                answer = await self._content(record)
            while answer.state == "running":
                async with self._timeout("The answer"):
                    while (event := await next_event()) is None:
                        if (answer := await self._content(record)).state != "running":
                            break
                if event and event.type == "companion.call":
                    yield msgspec.convert(event.data, ToolUse)
                elif event and (chunk := _next_chunk(shown, event)):
                    shown = Chunk(attempt=chunk.attempt, text=shown.text[: event.data["offset"]] + chunk.text)
                    yield chunk
        if answer.state == "answered" and answer.text != shown.text:
            follows = answer.text.startswith(shown.text)
            yield Chunk(attempt=shown.attempt + (not follows), text=answer.text[len(shown.text) * follows :])
        yield answer

    async def cancel(self, conversation: str) -> AssistantAnswer | None:
        """Stop the running query, on whichever stream or gateway it was asked. None if there is none."""
        await self.check(conversation)
        job = await self._store.write(answer_records.cancel, conversation, self.principal.actor)
        if job is None:
            return None
        await self._signal(CANCEL, job)
        cancelled: AssistantAnswer = await self._content(job.id)
        return cancelled

    async def try_tool(
        self,
        tool: str,
        action: str = "",
        arguments: Mapping[str, Any] = {},
        *,
        confirm: bool = False,
        parameters: Mapping[str, Any] = {},
        agent: str | None = None,
    ) -> ToolResult:
        """Run one action alone, on a worker. `parameters` stand in for a session's, and count as trusted."""
        self.principal.require(Permission.AUTHOR)
        release, key = await self._backend.releases.current(agent), new_id()
        found = action_of(release, tool, action)
        if found.runner == "client":
            raise BadInput(f"{tool} runs in the customer's client, so it cannot be tried here.")
        if found.effect == "write" and not confirm:
            raise BadInput(f"{tool}.{found.name} really changes things. Set `confirm` to run it.")
        validate_json("arguments and parameters", (arguments, parameters), MAX_TURN_BYTES)
        session = step.start(start_of(f"{PREVIEW_PREFIX}trial-{key}", release), 0).state.session
        trusted = (*session.trusted, *parameters)
        session = replace(session, parameters=session.parameters | dict(parameters), trusted=trusted)
        # There is no conversation for the arguments to be grounded in.
        use = replace(guarded(release, found, dict(arguments), session), grounded=())
        call = CallTool(session=session, turn="", key=key, use=use)
        self._check_approval(call)
        actor = self.principal.actor
        result: ToolResult = await self._backend.run_apart(TOOL_PREVIEW, [call], ToolResult, actor)
        return result


def _validate_profile(release: Release, profile: str) -> None:
    if profile not in (known := profiles_of(release)):
        raise NotFound(f"There is no profile {profile}. The profiles are: {', '.join(known)}.")


def _next_chunk(shown: Chunk, event: LiveEvent) -> Chunk | None:
    """A chunk counts only if it follows what was shown, as live events can be lost or come from a stale attempt."""
    chunk = Chunk(attempt=event.data["attempt"], text=event.data["text"])
    expected = len(shown.text) if chunk.attempt == shown.attempt else 0
    return chunk if chunk.attempt >= shown.attempt and event.data["offset"] == expected else None
