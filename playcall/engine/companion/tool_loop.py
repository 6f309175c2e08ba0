"""The decisions of the model-and-tool loop that answers a query or writes guidance. `JobRunner` drives it."""

from collections.abc import Sequence

from playcall.core.errors import BadInput, Conflict
from playcall.core.model_messages import Call, ModelMessage, ResultMessage
from playcall.engine.companion import prompts
from playcall.engine.companion.calls import check_repeat, guarded
from playcall.engine.companion.guidance import arguments_of
from playcall.engine.companion.records import Job, Source, ToolUse
from playcall.engine.companion.setup import Tools, companion_of
from playcall.engine.companion.situation import Situation
from playcall.engine.interpret import WRITTEN_AS_TEXT
from playcall.playbooks.definitions.knowledge import WebSearchTool
from playcall.playbooks.moves import UseTool
from playcall.playbooks.prompt_notes import clip
from playcall.playbooks.release import Release

MAX_MODEL_CALLS = 6


class ToolLoop:
    def __init__(self, job: Job, release: Release, situation: Situation) -> None:
        self.job, self.release, self.situation = job, release, situation
        self.companion = companion_of(release, situation.profile)
        self.budget = release.agent.model.token_budget
        self.tools: Tools = {}
        self.retrieved: list[Source] = []
        self.uses: list[ToolUse] = []

    @property
    def proposed(self) -> bool:
        return any(use.state == "proposed" for use in self.uses)

    def is_search(self, use: ToolUse) -> bool:
        return self.release.actions[use.tool][use.action].search

    def is_web(self, use: ToolUse) -> bool:
        return isinstance(self.release.tools[use.tool], WebSearchTool)

    def calls_to_run(self, message: ModelMessage, number: int) -> tuple[Sequence[Call], bool]:
        """The calls to run of the model's message `number`, from 1, and whether the model is asked again."""
        if self.job.kind != "guide":
            return (message.calls, True) if message.calls and number < MAX_MODEL_CALLS else ((), False)
        if arguments_of(message, prompts.SUGGEST) is not None:  # Nobody would see a read's result.
            waiting = {name for name, usable in self.tools.items() if usable.waits}
            return [call for call in message.calls if call.name in waiting], False
        # Choosing the entry may have taken one model call.
        return message.calls, bool(message.calls) and number < MAX_MODEL_CALLS - 1

    def check(self, call: Call, id: str) -> tuple[ToolUse, UseTool] | str:
        """A read to run or a call to propose to the person. Text says why the call is refused."""
        if call.as_text:
            return WRITTEN_AS_TEXT
        if call.name not in self.tools:
            return f"There is no function {clip(call.name, 80)}. Use one of: {', '.join(self.tools)}."
        action, waits = self.tools[call.name]
        try:
            move = guarded(self.release, action, call.arguments, self.situation.session)
            use = ToolUse(
                id=id,
                tool=move.tool,
                action=move.action,
                arguments=move.arguments,
                write=move.write,
                state="proposed" if waits else "running",
                needs_supervisor=move.approval is not None,
            )
            return check_repeat(use, self.situation.calls), move
        except (BadInput, Conflict) as error:
            return str(error)

    def take_result(self, call: Call, use: ToolUse | str) -> ResultMessage:
        """Note the call and the sources that it found, and give what the model is told."""
        if isinstance(use, str):
            return ResultMessage(call_id=call.id, name=call.name, output=use, error=True)
        output = use.output
        if use.state == "proposed":
            output = "Not run. It waits for the agent's decision."
            # Guidance comes again with every message, and must not pile up the same proposal.
            waiting = [*self.uses, *(self.situation.calls if self.job.kind == "guide" else ())]
            if any(other.state == "proposed" and other.is_like(use) for other in waiting):
                return ResultMessage(call_id=call.id, name=call.name, output=output)
        elif self.is_search(use) and isinstance(output, dict):
            found = [Source(**snippet, web=self.is_web(use)) for snippet in output["snippets"]]
            self.retrieved += [source for source in dict.fromkeys(found) if source not in self.retrieved]
            output = prompts.numbered(found, self.retrieved, self.budget) or "Nothing was found."
        self.uses.append(use)
        return ResultMessage(call_id=call.id, name=call.name, output=output, error=use.state == "error")
