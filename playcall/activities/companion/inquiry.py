"""The model calls and tool calls of one job. Each is journalled, so another attempt does not make it again."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace
from temporalio import activity

from playcall.activities.attempts import retry_if_worthwhile
from playcall.activities.tools import ToolActivities
from playcall.core.clock import milliseconds_since
from playcall.core.errors import BadInput, Conflict
from playcall.core.model_messages import Call, ModelMessage, Prompt, PromptMessage, ResultMessage
from playcall.engine.companion import prompts
from playcall.engine.companion.calls import against_the_past, guarded
from playcall.engine.companion.records import Job, JobStep, Source, ToolUse, record_id
from playcall.engine.companion.setup import Tools, companion_of, data_stores
from playcall.engine.companion.situation import Situation
from playcall.engine.interpret import WRITTEN_AS_TEXT
from playcall.engine.prompting import blocks, digest
from playcall.engine.records.effects import CallTool, ModelCall, PromptRecord
from playcall.models.by_name import Models
from playcall.models.configured import Configured
from playcall.models.protocol import ModelUnavailable
from playcall.playbooks.definitions.knowledge import WebSearchTool
from playcall.playbooks.release import Release
from playcall.playbooks.results import clip
from playcall.store.companion import answer_records
from playcall.store.live import LiveEvent
from playcall.store.store import Store

MAX_MODEL_CALLS = 6
MAX_CALLS_AT_ONCE = 8


class Inquiry:
    def __init__(
        self,
        store: Store,
        models: Models,
        tools: ToolActivities,
        *,
        job: Job,
        release: Release,
        situation: Situation,
        steps: Sequence[JobStep],
    ) -> None:
        self._store, self._models, self._tools = store, models, tools
        self.job, self.release, self.situation = job, release, situation
        self.companion = companion_of(release, situation.profile)
        self.budget = release.agent.model.token_budget
        self.retrieved: list[Source] = []
        self.uses: list[ToolUse] = []
        self._answered = [step.model.answer.message for step in steps if step.model]
        self._used = {step.use.id: step.use for step in steps if step.use}
        self._calls = 0

    def publish(self, kind: str, data: dict[str, Any]) -> None:
        event = LiveEvent(type=f"companion.{kind}", turn=f"~{self.job.record}", data=data)
        self._store.live.publish(self.job.conversation, event)

    async def open_model(self) -> Configured:
        """Raises `ModelError`. Call it before a prompt is made, since the model's window may lower the budget."""
        model = await Configured.among(self._models, self.release, self.companion.model)
        self.budget = model.budget
        return model

    async def search(self, tools: Tools, query: str) -> None:
        calls = [
            Call(id=name, name=name, arguments={"query": query}) for name in data_stores(self.release, tools)
        ]
        await self._run(tools, calls if query else [])

    async def think(self, prompt: Prompt, on_text: Callable[[str], None] = lambda text: None) -> ModelMessage:
        """Raises `ModelError` once another attempt is not worthwhile."""
        if self._answered:
            on_text(self._answered[0].text)
            return self._answered.pop(0)
        model, started, shown = await self.open_model(), time.monotonic(), list[str]()

        def show(text: str) -> None:
            shown.append(text)
            on_text(text)

        try:
            answered_by, answer = await model.answer(prompt, show)
            if not answer.message.text.startswith("".join(shown)):  # A new attempt withdraws what was shown.
                raise ModelUnavailable(f"{answered_by} wrote its reasoning into its answer.")
        except ModelUnavailable as error:
            retry_if_worthwhile(str(error), error.retry_after)
            raise
        sent = blocks(prompt, prompt.messages)
        call = ModelCall(
            model=answered_by,
            prompt=PromptRecord(renderer=prompts.RENDERER, blocks=tuple(map(digest, sent))),
            answer=answer,
            milliseconds=milliseconds_since(started),
            attempts=activity.info().attempt,
        )
        await self._store.write(
            answer_records.add_step, self.job.conversation, JobStep(record=self.job.record, model=call), sent
        )
        return answer.message

    async def follow_up(self, prompt: Prompt, tools: Tools, message: ModelMessage) -> Prompt:
        """The prompt with the message and a result for each of its calls."""
        messages: tuple[PromptMessage, ...] = (
            *prompt.messages,
            message,
            *await self._run(tools, message.calls),
        )
        return replace(prompt, messages=messages)

    @property
    def proposed(self) -> bool:
        return any(use.state == "proposed" for use in self.uses)

    def is_search(self, use: ToolUse) -> bool:
        return self.release.actions[use.tool][use.action].search

    def is_web(self, use: ToolUse) -> bool:
        return isinstance(self.release.tools[use.tool], WebSearchTool)

    async def _run(self, tools: Tools, calls: Sequence[Call]) -> list[ResultMessage]:
        first, self._calls = self._calls, self._calls + len(calls)
        tasks = [
            asyncio.create_task(self._use(tools, call, record_id(self.job.record, str(first + number))))
            for number, call in enumerate(calls[:MAX_CALLS_AT_ONCE])
        ]
        try:
            outcomes = await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        outcomes += [f"Make at most {MAX_CALLS_AT_ONCE} calls at once."] * (len(calls) - len(tasks))
        return [self._result(call, outcome) for call, outcome in zip(calls, outcomes, strict=True)]

    async def _use(self, tools: Tools, call: Call, id: str) -> ToolUse | str:
        """Runs a read, and only proposes what waits for a person. Text says why the call was refused."""
        if id in self._used:
            self.publish("call", msgspec.to_builtins(self._used[id]))
            return self._used[id]
        if call.as_text:
            return WRITTEN_AS_TEXT
        if call.name not in tools:
            return f"There is no function {clip(call.name, 80)}. Use one of: {', '.join(tools)}."
        (action, waits), session = tools[call.name], self.situation.session
        try:
            move = guarded(self.release, action, call.arguments, session)
            use = ToolUse(
                id=id,
                tool=move.tool,
                action=move.action,
                arguments=move.arguments,
                write=move.write,
                state="proposed" if waits else "running",
                needs_supervisor=move.approval is not None,
            )
            if waits:
                return against_the_past(use, self.situation.deeds)
        except (BadInput, Conflict) as error:
            return str(error)
        self.publish("call", msgspec.to_builtins(use))
        result = await self._tools.read(
            CallTool(session=session, turn=f"~{self.job.record}", key=id, use=move)
        )
        use = replace(use, state=result.status, output=result.output)
        await self._store.write(
            answer_records.add_step, self.job.conversation, JobStep(record=self.job.record, use=use)
        )
        self.publish("call", msgspec.to_builtins(use))
        return use

    def _result(self, call: Call, use: ToolUse | str) -> ResultMessage:
        if isinstance(use, str):
            return ResultMessage(call_id=call.id, name=call.name, output=use, error=True)
        output = use.output
        if use.state == "proposed":
            output = "Not run. It waits for the agent's decision."
            # Guidance comes again with every message, and must not pile up the same proposal.
            waiting = [*self.uses, *(self.situation.deeds if self.job.kind == "guide" else ())]
            if any(other.state == "proposed" and other.is_like(use) for other in waiting):
                return ResultMessage(call_id=call.id, name=call.name, output=output)
        elif self.is_search(use) and isinstance(output, dict):
            found = [Source(**snippet, web=self.is_web(use)) for snippet in output["snippets"]]
            self.retrieved += [source for source in dict.fromkeys(found) if source not in self.retrieved]
            output = prompts.numbered(found, self.retrieved, self.budget) or "Nothing was found."
        self.uses.append(use)
        return ResultMessage(call_id=call.id, name=call.name, output=output, error=use.state == "error")
