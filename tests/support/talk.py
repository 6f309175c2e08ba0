"""Drives the real state machine in memory. The model and the tools answer from lists."""

import textwrap
import uuid

import msgspec
from msgspec.structs import replace

from playcall.authoring.folder import build_release
from playcall.core.journal import EventKind
from playcall.core.model_messages import Answer, Call, ModelMessage
from playcall.engine.flows.handlers import react
from playcall.engine.in_memory import InMemoryConversation
from playcall.engine.interpret import interpret
from playcall.engine.machine.context import StepContext
from playcall.engine.machine.desk import Root
from playcall.engine.machine.step import Position
from playcall.engine.records import effects
from playcall.engine.records.flow_effects import Advance, React
from playcall.engine.records.requests import Event, Reply, Turn
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import Start
from playcall.models.nlu.flow_step import run_flow
from playcall.models.nlu.understanding import Understander

NOW = 1_800_000_000.0


def write_agent(folder, text):
    """`text` holds the files, each after a line such as `--- flows/main`."""
    files = {"agent": "name: shop\nstart: main\n"}
    for part in textwrap.dedent(text).split("--- ")[1:]:
        name, _, content = part.partition("\n")
        files[name] = content
    for name, content in files.items():
        path = folder / (name if "." in name else f"{name}.yaml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
    return folder


def _recorded(value):
    return msgspec.json.decode(msgspec.json.encode(value), type=type(value))


class Talk(InMemoryConversation):
    """Its own world. Inputs, frames and effects pass through JSON, as they do on Temporal."""

    def __init__(self, folder, text, *, model=(), tools=()):
        self.release = build_release(write_agent(folder, text))
        self.model, self.tools = list(model), list(tools)
        self.thinks, self.calls = [], []
        self.understander = Understander(None)
        begin = Start(
            conversation="c",
            release="r",
            agent="shop",
            rules=rules_of(self.release),
            nonce=str(uuid.UUID(int=1)),
        )
        super().__init__(begin, NOW)

    @property
    def reply(self):
        return msgspec.convert(self.bodies(EventKind.REPLY)[-1], Reply)

    @property
    def parameters(self):
        return self.reply.parameters

    def bodies(self, kind):
        return [event.body for event in self.events if event.kind == kind]

    async def say(self, text="", *, event=None, **fields):
        """The texts of the reply."""
        turn = Turn(id=f"t{len(self.events)}", text=text, event=event and Event(name=event), **fields)
        await self.send(turn, self)
        return self._said()

    async def hand_back(self):
        """Starts the suspended frames again."""
        root, state = self.position
        context = StepContext(state, NOW)
        context.start_unasked_turn()
        context.resume(root.suspended, "A person helped.")
        self.position, self.waiting = Position(Root(), state), context.effects[-1]
        await self.wait(NOW, self)
        return self._said()

    def _said(self):
        return [message.text or message.payload for message in self.reply.messages]

    def give(self, incoming):
        super().give(_recorded(incoming))

    def hand_over(self):
        if isinstance(self.waiting, effects.Invoke):
            self.waiting = replace(self.waiting, frame=_recorded(self.waiting.frame))
        super().hand_over()

    async def answer(self, effect):
        match effect:
            case Advance():
                return await run_flow(self.release, _recorded(effect), self.understander)
            case React():
                return react(self.release, _recorded(effect))
            case effects.CallModel():
                return self._think(effect)
        self.calls.append(effect.use)
        result = self.tools.pop(0)
        return result if isinstance(result, effects.ToolResult) else effects.ToolResult(output=result)

    def _think(self, think):
        self.thinks.append(think)
        answer = self.model.pop(0)
        if isinstance(answer, str):
            message = ModelMessage(text=answer)
        else:
            message = ModelMessage(calls=(Call(id="1", name=answer[0], arguments=answer[1]),))
        prompt = effects.PromptRecord(renderer=1, blocks=())
        return interpret(
            self.release, think, effects.ModelCall(model="m", prompt=prompt, answer=Answer(message=message))
        )
