"""The tool results of a recording, found by the call that asks for them and never by position."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from playcall.audit.replay.trace import Exchange, TracedAction, tool_action
from playcall.engine.records.effects import ToolResult
from playcall.playbooks.moves import UseTool

_DECODER = msgspec.json.Decoder(float_hook=lambda text: int(n) if (n := float(text)).is_integer() else n)


class RecordedResults:
    def __init__(self, recorded: Sequence[Exchange]) -> None:
        self._calls: dict[bytes, dict[int, list[TracedAction]]] = defaultdict(lambda: defaultdict(list))
        """By call, then by the turn that made it."""
        self._used: set[int] = set()
        for turn, exchange in enumerate(recorded):
            for call in exchange.actions:
                if call.kind == "tool":
                    self._calls[_key(call)][turn].append(call)

    def has(self, use: UseTool) -> bool:
        return bool(self._calls[_key(tool_action(use))])

    def was_guarded_alike(self, use: UseTool, turn: int) -> bool:
        """If so, the recorded result already reflects its guards."""
        wanted = tool_action(use)
        return any(call.guards == wanted.guards for call in self._calls[_key(wanted)].get(turn, ()))

    def refusal(self, use: UseTool, turn: int) -> ToolResult | None:
        calls = self._calls[_key(tool_action(use))].get(turn, ())
        return next((call.result for call in calls if call.result and _is_refusal(call.result)), None)

    def take(self, use: UseTool, turn: int) -> ToolResult | None:
        """The result recorded nearest to this turn. A read's may serve again; a write's serves once."""
        wanted = tool_action(use)
        turns = self._calls[_key(wanted)]
        for _, calls in sorted(turns.items(), key=lambda item: (abs(item[0] - turn), item[0])):
            unused = [call for call in calls if id(call) not in self._used]
            for call in unused or [call for call in calls[-1:] if not (call.write or use.write)]:
                # A call that a guard refused then, and would allow now, has no answer from its tool.
                alike = use.client or call.guards == wanted.guards
                if call.result and (alike or not _is_refusal(call.result)):
                    self._used.add(id(call))
                    return call.result
        return None


def _key(call: TracedAction) -> bytes:
    """Neither the order of arguments nor `30.0` for `30` makes another call."""
    values = _DECODER.decode(msgspec.json.encode(call.values))
    return msgspec.json.encode((call.name, call.detail, values), order="sorted")


def _is_refusal(result: ToolResult) -> bool:
    return result.status == "error" and str(result.output).startswith("Refused: ")
