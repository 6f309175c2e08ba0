"""A turn's journal entries as Google's trace blocks, generative info and match."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from playcall.core.records import Record
from playcall.dialogflow.replies import Resources
from playcall.dialogflow.wire import Json, struct, timestamp
from playcall.engine import events
from playcall.engine.events import readable_body
from playcall.engine.records.effects import ModelCall, ToolResult
from playcall.engine.records.flow_effects import FlowResult
from playcall.engine.records.requests import Event, Reply, Turn
from playcall.engine.records.state import Outcome
from playcall.playbooks.definitions.flow import START_PAGE
from playcall.playbooks.flows.records import FlowPosition, NluResult
from playcall.playbooks.moves import EntryPoint
from playcall.store.journal.journal import JournalEntry

_PENDING = "OUTPUT_STATE_PENDING"


@dataclass
class _Frame:
    """A playbook or flow on the stack."""

    name: str
    inputs: Json = field(default_factory=dict)
    call: Json = field(default_factory=dict)
    """The action that started it, if that was in this turn."""
    block: Json | None = None
    """The block that its actions go into. A new block begins after each playbook or flow that it calls."""
    position: FlowPosition | None = None


class Trace:
    """`entries` run from the reply before the turn to the turn's own. `details` adds what only v3beta1 has."""

    def __init__(self, resources: Resources, entries: Sequence[JournalEntry], *, details: bool) -> None:
        self._resources, self._details = resources, details
        self.blocks: list[Json] = []
        self.match: Json = {}
        """What a flow made of the customer's text."""
        self.current: Json = {}
        """The current flow and page."""
        self._actions: list[Json] = []
        self._unplaced: list[Json] = []
        self._stack: list[_Frame] = []
        self._uses: dict[str, Json] = {}
        self._now = self._state = ""
        bodies = list(map(readable_body, entries))
        reply = bodies[-1] if bodies and isinstance(bodies[-1], Reply) else None
        self._unsaid = [message.text for message in reply.messages] if reply else []
        for entry, body in zip(entries, bodies, strict=True):
            self._now = timestamp(entry.envelope.time / 1000)
            self._take(body, last=body is reply)

    def generative_info(self) -> Json:
        callees = (self._resources.callee(opened.name)[1] for opened in self._stack)
        return {
            "current_playbooks": [named["playbook"] for named in callees if "playbook" in named],
            "action_tracing_info": {"actions": self._actions, "conversation_state": self._state},
        }

    def _take(self, body: Record | None, *, last: bool) -> None:
        match body:
            case Reply() if last:
                self._replied(body)
            case Reply(tool_call=call):
                self._stack = [_Frame(name) for name in body.playbooks]
                if call:
                    self._uses[call.id] = self._tool_use(call.tool, call.action, call.input)
            case Turn() if body.text:
                self._unplaced.append(self._action("user_utterance", {"text": body.text}))
            case Turn(event=Event(name=name)) if self._details:
                self._unplaced.append(self._action("event", {"event": name}))
            case events.Invoked():
                self._invoked(body.entry)
            case events.InvocationEnded() if self._stack:
                self._returned(body.outcome)
            case events.ModelCalled():
                self._model_called(body.call)
            case events.FlowAdvanced():
                self._flow_advanced(body.result)
            case events.HandlersRan():
                self._say(message.text for message in body.result.said)
            case events.ToolCalled(key=key, use=use):
                self._uses[key] = self._tool_use(use.tool, use.action, use.arguments)
                self._place(self._action("tool_use", self._uses[key]))
            case events.ToolAnswered(key=key) if key in self._uses:
                self._answered(self._uses[key], body.result)

    def _action(self, member: str, fields: Json, *, detail: bool = False) -> Json:
        """Details are for trace blocks alone, since generative info has the shape of an example."""
        action = {member: fields, "start_time": self._now}
        if not detail:
            self._actions.append(action)
        return action

    def _place(self, *actions: Json) -> Json:
        """Put the actions in the block of the active playbook or flow, or else in the last block."""
        if self._stack and self._stack[-1].block is None:
            top = self._stack[-1]
            kind, named = self._resources.callee(top.name)
            top.block = {f"{kind}_trace_metadata": named, "input_parameters": top.inputs, "actions": []}
            top.block |= {"start_time": self._now, "end_state": _PENDING}
            self.blocks.append(top.block)
        self._unplaced += actions
        if not self.blocks:
            return {}
        block = self.blocks[-1]
        block["actions"] += self._unplaced
        block["complete_time"], self._unplaced = self._now, []
        return block

    def _say(self, texts: Iterable[str]) -> None:
        """Only what reached the customer counts as said."""
        for text in texts:
            if text and text in self._unsaid:
                self._unsaid.remove(text)
                self._place(self._action("agent_utterance", {"text": text}))

    def _tool_use(self, tool: str, action: str, arguments: object) -> Json:
        collection, _, name = tool.rpartition("/")
        named = {"tool": self._resources.name(collection or "tools", name), "display_name": name}
        return named | {"action": action, "input_action_parameters": struct(arguments)}

    def _answered(self, use: Json, result: ToolResult) -> None:
        output = result.output if result.status == "ok" else {"error": result.output}
        use["output_action_parameters"] = struct(output)
        # A client's tool was called in the turn before.
        if not any(action.get("tool_use") is use for action in self._actions):
            self._place(self._action("tool_use", use))

    def _invoked(self, entry: EntryPoint) -> None:
        opened = _Frame(entry.name, struct(entry.inputs))
        kind, named = self._resources.callee(opened.name)
        given = {"preceding_conversation_summary": entry.summary, "action_parameters": opened.inputs}
        opened.call = named | {"input_action_parameters": opened.inputs}
        if self._stack:
            opened.call |= {"playbook_input": given, f"{kind}_state": _PENDING}
            self._place(self._action(f"{kind}_invocation", opened.call))
            self._stack[-1].block = None
        elif self.blocks:
            self._place(self._action(f"{kind}_transition", opened.call))
        self._stack.append(opened)

    def _returned(self, outcome: Outcome) -> None:
        state, outputs = f"OUTPUT_STATE_{outcome.state.value}", struct(outcome.outputs)
        self._place().update(end_state=state, output_parameters=outputs)
        result = {"execution_summary": outcome.summary, "action_parameters": outputs}
        self._stack.pop().call.update(
            playbook_state=state, flow_state=state, playbook_output=result, output_action_parameters=outputs
        )

    def _model_called(self, call: ModelCall) -> None:
        if self._details:
            usage, selection = call.answer.usage, call.prompt.examples
            tokens = {"total_input_token_count": usage.input, "total_output_token_count": usage.output}
            examples = [
                {"example_display_name": example.name, "matched_retrieval_label": example.reason}
                for example in (selection.used if selection else ())
            ]
            fields = {"model": call.model, "token_count": tokens, "retrieved_examples": examples}
            self._place(self._action("llm_call", fields, detail=True))
        self._say([call.answer.message.text.strip()])

    def _flow_advanced(self, result: FlowResult) -> None:
        if self._stack:
            self._stack[-1].position = result.position
            self._place()
        if result.heard:
            self.match = _match(result.heard[-1], self._resources)
        self._say(message.text for message in result.said)

    def _replied(self, reply: Reply) -> None:
        self._state = f"OUTPUT_STATE_{reply.state.value}"
        self._say(list(self._unsaid))
        self._place()
        if self._stack and (position := self._stack[-1].position):
            flow = self._resources.name("flows", position.flow)
            page = self._resources.id(f"flows/{position.flow}/pages", position.page or START_PAGE)
            self.current = {
                "current_flow": {"name": flow, "display_name": position.flow},
                "current_page": {
                    "name": f"{flow}/pages/{page}",
                    "display_name": position.page or "Start Page",
                },
            }
        if intent := self.match.get("intent"):
            self.current |= {"intent": intent, "intent_detection_confidence": self.match["confidence"]}


def _match(heard: NluResult, resources: Resources) -> Json:
    values = struct({name: mention.resolved for name, mention in heard.mentions.items()})
    if heard.intent:
        named = {"name": resources.name("intents", heard.intent), "display_name": heard.intent}
        return {"match_type": "INTENT", "intent": named, "confidence": heard.confidence, "parameters": values}
    if values:
        return {"match_type": "PARAMETER_FILLING", "parameters": values}
    return {"match_type": "NO_MATCH", "confidence": 0}
