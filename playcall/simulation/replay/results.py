"""The tool results of a recording, found by the call that asks for them and never by position."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from playcall.audit.replay.trace import Exchange, TracedAction, tool_deed
from playcall.engine.records.effects import ToolResult
from playcall.playbooks.moves import UseTool

_NUMBERS_ALIKE = msgspec.json.Decoder(
    float_hook=lambda text: int(n) if (n := float(text)).is_integer() else n
)


class RecordedResults:
    def __init__(self, recorded: Sequence[Exchange]) -> None:
        self._calls: dict[bytes, dict[int, list[TracedAction]]] = defaultdict(lambda: defaultdict(list))
        """By call, then by the turn that made it."""
        self._used: set[int] = set()
        for turn, exchange in enumerate(recorded):
            for deed in exchange.deeds:
                if deed.kind == "tool":
                    self._calls[_key(deed)][turn].append(deed)

    def has(self, use: UseTool) -> bool:
        return bool(self._calls[_key(tool_deed(use))])

    def was_guarded_alike(self, use: UseTool, turn: int) -> bool:
        """If so, its guards have had their say in the recorded result."""
        wanted = tool_deed(use)
        return any(deed.guards == wanted.guards for deed in self._calls[_key(wanted)].get(turn, ()))

    def refusal(self, use: UseTool, turn: int) -> ToolResult | None:
        deeds = self._calls[_key(tool_deed(use))].get(turn, ())
        return next((deed.result for deed in deeds if deed.result and _is_refusal(deed.result)), None)

    def take(self, use: UseTool, turn: int) -> ToolResult | None:
        """The result recorded nearest to this turn. A read's may serve again; a write's serves once."""
        wanted = tool_deed(use)
        for deeds in self._nearest(wanted, turn):
            unused = [deed for deed in deeds if id(deed) not in self._used]
            for deed in unused or [deed for deed in deeds[-1:] if not (deed.write or use.write)]:
                # What a guard refused then, and would not now, never had the tool's answer.
                if deed.result and (
                    use.client or deed.guards == wanted.guards or not _is_refusal(deed.result)
                ):
                    self._used.add(id(deed))
                    return deed.result
        return None

    def _nearest(self, wanted: TracedAction, turn: int) -> Iterator[list[TracedAction]]:
        turns = self._calls[_key(wanted)]
        yield turns.get(turn, [])
        for other in sorted(turns, key=lambda other: (abs(other - turn), other)):
            yield turns[other]


def _key(call: TracedAction) -> bytes:
    """Neither the order of arguments nor `30.0` for `30` makes another call."""
    values = _NUMBERS_ALIKE.decode(msgspec.json.encode(call.values))
    return msgspec.json.encode((call.name, call.detail, values), order="sorted")


def _is_refusal(result: ToolResult) -> bool:
    return result.status == "error" and str(result.output).startswith("Refused: ")
