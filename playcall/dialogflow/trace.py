"""A turn's journal entries as Google's trace blocks, generative info and match."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from playcall.core.journal import EventKind
from playcall.dialogflow.replies import Resources
from playcall.dialogflow.wire import Json, struct, timestamp
from playcall.playbooks.definitions.flow import START_PAGE
from playcall.store.journal.journal import JournalEntry

_PENDING = "OUTPUT_STATE_PENDING"


@dataclass
class _Open:
    """A playbook or flow on the stack."""

    name: str
    inputs: Json = field(default_factory=dict)
    call: Json = field(default_factory=dict)
    """The action that started it, if that was in this turn."""
    block: Json | None = None
    """The block that its actions go into. Each stretch between two of its calls is a block."""
    position: Json | None = None


class Trace:
    """`entries` run from the reply before the turn to the turn's own. `details` adds what only v3beta1 has."""

    def __init__(self, resources: Resources, entries: Sequence[JournalEntry], *, details: bool) -> None:
        self._resources, self._details = resources, details
        self.blocks: list[Json] = []
        self.match: Json = {}
        """What a flow made of the customer's text."""
        self.standing: Json = {}
        """The current flow and page."""
        self._actions: list[Json] = []
        self._unplaced: list[Json] = []
        self._stack: list[_Open] = []
        self._uses: dict[str, Json] = {}
        self._now = self._state = ""
        events = [(entry.envelope, entry.read(dict)) for entry in entries if entry.body is not None]
        self._unsaid = (
            deque(said.get("text", "") for said in events[-1][1].get("messages", ())) if events else deque()
        )
        for envelope, body in events:
            self._now = timestamp(envelope.time / 1000)
            self._take(envelope.kind, body, last=envelope is events[-1][0])

    def generative_info(self) -> Json:
        callees = (self._resources.callee(opened.name)[1] for opened in self._stack)
        return {
            "current_playbooks": [named["playbook"] for named in callees if "playbook" in named],
            "action_tracing_info": {"actions": self._actions, "conversation_state": self._state},
        }

    def _take(self, kind: str, body: Json, *, last: bool) -> None:
        match kind:
            case EventKind.REPLY if last:
                self._replied(body)
            case EventKind.REPLY:
                self._stack = [_Open(name) for name in body.get("playbooks", ())]
                if call := body.get("tool_call"):
                    self._uses[call["id"]] = self._use(call["tool"], call["action"], call.get("input"))
            case EventKind.TURN if "text" in body:
                self._unplaced.append(self._act("user_utterance", {"text": body["text"]}))
            case EventKind.TURN if "event" in body and self._details:
                self._unplaced.append(self._act("event", {"event": body["event"]["name"]}))
            case EventKind.INVOKED:
                self._invoked(body["entry"])
            case EventKind.RETURNED if self._stack:
                self._returned(body["outcome"])
            case EventKind.MODEL:
                self._thought(body["call"])
            case EventKind.FLOW | EventKind.HANDLED:
                self._steered(body["result"])
            case EventKind.TOOL_CALLED:
                use = body["use"]
                self._uses[body["key"]] = self._use(use["tool"], use["action"], use.get("arguments"))
                self._place(self._act(**self._uses[body["key"]]))
            case EventKind.TOOL_ANSWERED if body["key"] in self._uses:
                self._answered(self._uses[body["key"]]["fields"], body["result"])

    def _act(self, member: str, fields: Json, *, detail: bool = False) -> Json:
        """Details are for trace blocks alone, since generative info has the shape of an example."""
        action = {member: fields, "start_time": self._now}
        if not detail:
            self._actions.append(action)
        return action

    def _place(self, *actions: Json) -> Json:
        """Put the actions in the block of whatever holds the floor, or else in the last block."""
        if self._stack and self._stack[-1].block is None:
            top = self._stack[-1]
            kind, named = self._resources.callee(top.name)
            top.block = {
                f"{kind}_trace_metadata": named,
                "input_parameters": top.inputs,
                "end_state": _PENDING,
            }
            top.block |= {"start_time": self._now, "actions": []}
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
                self._place(self._act("agent_utterance", {"text": text}))

    def _use(self, tool: str, action: str, arguments: object) -> Json:
        collection, _, name = tool.rpartition("/")
        named = {
            "tool": self._resources.name(collection or "tools", name),
            "display_name": name,
            "action": action,
        }
        return {"member": "tool_use", "fields": named | {"input_action_parameters": struct(arguments)}}

    def _answered(self, use: Json, result: Json) -> None:
        output = result.get("output")
        use["output_action_parameters"] = struct({"error": output} if "status" in result else output)
        # A client's tool was called in the turn before.
        if not any(action.get("tool_use") is use for action in self._actions):
            self._place(self._act("tool_use", use))

    def _invoked(self, entry: Json) -> None:
        opened = _Open(entry["name"], struct(entry.get("inputs")))
        kind, named = self._resources.callee(opened.name)
        given = {
            "preceding_conversation_summary": entry.get("summary", ""),
            "action_parameters": opened.inputs,
        }
        opened.call = named | {"input_action_parameters": opened.inputs}
        if self._stack:
            opened.call |= {"playbook_input": given, f"{kind}_state": _PENDING}
            self._place(self._act(f"{kind}_invocation", opened.call))
            self._stack[-1].block = None
        elif self.blocks:
            self._place(self._act(f"{kind}_transition", opened.call))
        self._stack.append(opened)

    def _returned(self, outcome: Json) -> None:
        state, outputs = f"OUTPUT_STATE_{outcome['state']}", struct(outcome.get("outputs"))
        self._place().update(end_state=state, output_parameters=outputs)
        result = {"execution_summary": outcome.get("summary", ""), "action_parameters": outputs}
        self._stack.pop().call.update(
            playbook_state=state, flow_state=state, playbook_output=result, output_action_parameters=outputs
        )

    def _thought(self, call: Json) -> None:
        answer = call["answer"]
        if self._details:
            usage, used = answer.get("usage", {}), (call["prompt"].get("examples") or {}).get("used", ())
            tokens = {
                "total_input_token_count": usage.get("input"),
                "total_output_token_count": usage.get("output"),
            }
            examples = [
                {"example_display_name": example["name"], "matched_retrieval_label": example["reason"]}
                for example in used
            ]
            fields = {"model": call["model"], "token_count": tokens, "retrieved_examples": examples}
            self._place(self._act("llm_call", fields, detail=True))
        self._say([answer["message"].get("text", "").strip()])

    def _steered(self, result: Json) -> None:
        if "position" in result and self._stack:
            self._stack[-1].position = result["position"]
            self._place()
        for heard in result.get("heard", ()):
            self.match = _match(heard, self._resources)
        self._say(said.get("text", "") for said in result.get("said", ()))

    def _replied(self, reply: Json) -> None:
        self._state = f"OUTPUT_STATE_{reply.get('state', 'PENDING')}"
        self._say(list(self._unsaid))
        self._place()
        if self._stack and (position := self._stack[-1].position):
            flow, page = self._resources.name("flows", position["flow"]), position.get("page", "")
            page_id = self._resources.id(f"flows/{position['flow']}/pages", page or START_PAGE)
            self.standing = {
                "current_flow": {"name": flow, "display_name": position["flow"]},
                "current_page": {
                    "name": f"{flow}/pages/{page_id}",
                    "display_name": page or "Start Page",
                },
            }
        if "intent" in self.match:
            self.standing |= {
                "intent": self.match["intent"],
                "intent_detection_confidence": self.match["confidence"],
            }


def _match(heard: Json, resources: Resources) -> Json:
    values = {name: mention["resolved"] for name, mention in heard.get("mentions", {}).items()}
    if intent := heard.get("intent"):
        named = {"name": resources.name("intents", intent), "display_name": intent}
        confidence = heard.get("confidence", 0)
        return {
            "match_type": "INTENT",
            "intent": named,
            "confidence": confidence,
            "parameters": struct(values),
        }
    if values:
        return {"match_type": "PARAMETER_FILLING", "parameters": struct(values)}
    return {"match_type": "NO_MATCH", "confidence": 0}
