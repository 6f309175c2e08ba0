"""One conversation on the in-memory runner, for testing what the engine decides.

    talk = Talk(tmp_path, {"agent.yaml": {"limits": {"depth": 3}}})
    assert await talk.say("what is A-1?", call("getOrder", id="A-1"), "A kettle.") == ["A kettle."]

The state machine, flows, handlers, prompts and the reading of answers are real. The model and the tools answer
from lists, and time passes only in `skip`. What needs a worker or the store is not here: retries, resent ids,
and the guards `grounded` and `once_per`. Use the `engine` fixture for those.
"""

import uuid

import msgspec
from msgspec.structs import replace

from playcall.core.journal import EventKind
from playcall.core.model_messages import Answer, Call, ModelMessage, ResultMessage
from playcall.engine.flows.handlers import react
from playcall.engine.in_memory import InMemoryConversation
from playcall.engine.machine.step import admit
from playcall.engine.records import commands
from playcall.engine.records.effects import CallModel, CallTool, Failed, Invoke, ToolResult
from playcall.engine.records.flow_effects import RunHandlers
from playcall.engine.records.requests import Event, Turn
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import Start
from playcall.engine.versions import LATEST
from playcall.models.configured import ConfiguredModel
from playcall.models.model_caller import ModelCaller
from playcall.models.nlu.flow_step import run_flow
from playcall.models.nlu.understanding import Understander
from playcall.models.protocol import ModelError
from playcall.models.ranking.examples import ExampleChooser
from playcall.playbooks.release import Release
from tests.support.agents import release_of
from tests.support.model import Says

NOW = 1_800_000_000.0
"""Friday, 15 January 2027, 08:00 UTC."""
SUPERVISOR = "supervisor1"


class SeenPrompt:
    """A prompt that the model was given. `text in prompt` searches its messages."""

    def __init__(self, prompt):
        self.system, self.messages = prompt.system, prompt.messages
        self.functions = [function.name for function in prompt.functions]
        self.contents = [_content(message) for message in prompt.messages]
        self.last = self.contents[-1]
        """The last message's text, or the last function's result."""

    def __contains__(self, text):
        return any(text in (each if isinstance(each, str) else _json(each)) for each in self.contents)


class ListedModel:
    """Gives each of `answers` once, and then whatever `otherwise(prompt)` gives.

    An answer is text, a `Says`, a whole `Answer`, a `ModelError` to raise, or a function that gives one of those.
    """

    name, context_tokens = "scripted", None

    def __init__(self, answers):
        self.answers, self.prompts, self.otherwise = list(answers), [], None

    async def complete(self, prompt, on_text):
        self.prompts.append(seen := SeenPrompt(prompt))
        assert self.answers or self.otherwise, f"The model has no answer left for: {seen.last}"
        answer = self.answers.pop(0) if self.answers else self.otherwise
        answer = answer(seen) if callable(answer) else answer
        if isinstance(answer, ModelError):
            raise answer
        if isinstance(answer, Answer):
            return answer
        says = Says(answer) if isinstance(answer, str) else answer
        calls = (Call(id=str(n), name=name, arguments=given) for n, (name, given) in enumerate(says.calls))
        return Answer(message=ModelMessage(text=says.text, calls=tuple(calls)))


class Talk(InMemoryConversation):
    """`agent` is changes to the shop agent (see `write_agent`), a whole agent as text (see `write_files`) or a release.

    `tools` lists the results of the tool calls: JSON, a `ToolResult`, or a function of the call that gives one.
    Calls beyond those get `{}`. Inputs and frames pass through JSON, as they do on Temporal.
    """

    def __init__(self, folder, agent=None, *, model=(), tools=(), version=LATEST):
        self.release = agent if isinstance(agent, Release) else release_of(folder, agent)
        self.model, self.tools = ListedModel(model), list(tools)
        self.prompts = self.model.prompts
        self.model_calls = []
        """Each `CallModel` effect."""
        self.calls = []
        """Each tool call that was made."""
        self._requests = 0
        self._model_caller, self._understander = ModelCaller(ExampleChooser(None)), Understander(None)
        begin = Start(
            conversation="c",
            release=self.release.id,
            agent=self.release.agent.name,
            rules=rules_of(self.release),
            nonce=str(uuid.UUID(int=1)),
            version=int(version),
        )
        super().__init__(begin, NOW)

    # What happens to the conversation. Each takes the model's answers, which must all be used, and gives
    # what the customer is sent meanwhile.

    async def say(self, text="", *answers, **fields):
        """A turn of the customer or the client application."""
        return await self._run(self.send(self.turn(text, **fields), self), answers)

    async def do(self, command, *answers, by=SUPERVISOR):
        """A command of a person or an operator. `reply.refusal` says why it changed nothing."""
        return await self._run(self.send(self.command(command, by), self), answers)

    async def skip(self, seconds, *answers):
        """Let time pass, so that timers fire."""
        return await self._run(self.wait(self.now + seconds, self), answers)

    def arriving(self, request, answer):
        """An answer of the model or a tool, during whose making this `turn` or `command` arrives."""

        def answering(_):
            admit(self.position, request)
            self.arrive(request)
            return answer

        return answering

    def turn(self, text="", *, event=None, **fields):
        event = Event(name=event) if isinstance(event, str) else event
        return Turn(id=self._next_id(), text=text, event=event, **fields)

    def command(self, command, by=SUPERVISOR):
        """As the gateway would, this names the open ticket and its queue, unless the command does."""
        if isinstance(command, commands.OnTicket):
            command = replace(command, supervising=by == SUPERVISOR)
            if ticket := self.ticket:
                command = replace(
                    command, ticket=command.ticket or ticket.id, seen_in=command.seen_in or ticket.queue
                )
        return command.command(self._next_id(), by)

    # What has come of it.

    def bodies(self, kind):
        """The bodies of the journal's events of this kind."""
        return [event.body for event in self.events if event.kind == kind]

    @property
    def reply(self):
        """The latest."""
        return self.bodies(EventKind.REPLY)[-1]

    @property
    def parameters(self):
        return self.reply.parameters

    @property
    def writes(self):
        """The arguments of each write that was made."""
        return [use.arguments for use in self.calls if use.write and not use.client]

    @property
    def ticket(self):
        """The latest ticket, open or closed, as it is now."""
        changes = [event.body for event in self.events if event.kind.startswith("ticket.")]
        return changes[-1].ticket if changes else None

    @property
    def brief(self):
        """What the bot left for people on the latest ticket."""
        return self.bodies("ticket.opened")[-1].brief

    # The runner's side.

    async def answer(self, effect):
        if isinstance(effect, CallModel):
            return await self._call_model(effect)
        if isinstance(effect, CallTool):
            self.calls.append(effect.use)
            result = self.tools.pop(0) if self.tools else {}
            result = result(effect.use) if callable(result) else result
            return result if isinstance(result, ToolResult | Failed) else ToolResult(output=result)
        if isinstance(effect, RunHandlers):
            return react(self.release, _through_json(effect))
        return await run_flow(self.release, _through_json(effect), self._understander)

    def give(self, incoming):
        super().give(_through_json(incoming))

    def hand_over(self):
        if isinstance(self.waiting, Invoke):
            self.waiting = replace(self.waiting, frame=_through_json(self.waiting.frame))
        super().hand_over()

    async def _call_model(self, effect):
        self.model_calls.append(effect)
        model = ConfiguredModel(
            self.model, self.release, self.release.playbooks[effect.frame.entry.name].model
        )
        try:
            return await self._model_caller.call(model, self.release, effect, lambda text: None)
        except ModelError as error:
            return Failed(reason=str(error))

    async def _run(self, running, answers):
        self.model.answers += answers
        before = len(self.bodies(EventKind.REPLY))
        await running
        assert not (answers and self.model.answers), f"The model was not asked for: {self.model.answers}"
        replies = self.bodies(EventKind.REPLY)[before:]
        return [message.text or message.payload for reply in replies for message in reply.messages]

    def _next_id(self):
        self._requests += 1
        return f"t{self._requests}"


def _content(message):
    return message.output if isinstance(message, ResultMessage) else message.text


def _json(value):
    return msgspec.json.encode(value).decode()


def _through_json(record):
    return msgspec.json.decode(msgspec.json.encode(record), type=type(record))
