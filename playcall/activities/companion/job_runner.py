"""The model calls and tool calls of one job. Each is journalled, so another attempt does not make it again."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace
from temporalio import activity

from playcall.activities.attempts import retry_if_worthwhile
from playcall.activities.tools import ToolActivities
from playcall.core.clock import milliseconds_since
from playcall.core.concurrency import each_of
from playcall.core.model_messages import Call, ModelMessage, Prompt, ResultMessage
from playcall.engine.companion import prompts
from playcall.engine.companion.records import JobStep, ToolUse, record_id
from playcall.engine.companion.setup import data_stores
from playcall.engine.companion.tool_loop import MAX_MODEL_CALLS, ToolLoop
from playcall.engine.prompting import blocks, digest
from playcall.engine.records.effects import CallTool, ModelCall, PromptRecord
from playcall.models.by_name import Models
from playcall.models.configured import ConfiguredModel
from playcall.models.protocol import ModelUnavailable
from playcall.store.companion import answer_records
from playcall.store.live import LiveEvent
from playcall.store.store import Store

MAX_CALLS_AT_ONCE = 8
OnText = Callable[[str], None]


class JobRunner:
    def __init__(
        self, store: Store, models: Models, tools: ToolActivities, loop: ToolLoop, steps: Sequence[JobStep]
    ) -> None:
        """`steps` are those that earlier attempts have journalled."""
        self._store, self._models, self._tools, self.loop, self._job = store, models, tools, loop, loop.job
        self._answered = [step.model.answer.message for step in steps if step.model]
        self._used = {step.use.id: step.use for step in steps if step.use}
        self._calls = 0

    def publish(self, kind: str, data: dict[str, Any]) -> None:
        event = LiveEvent(type=f"companion.{kind}", turn=f"~{self._job.record}", data=data)
        self._store.live.publish(self._job.conversation, event)

    async def open_model(self) -> ConfiguredModel:
        """Raises `ModelError`. Call it before a prompt is made, since the model's window may lower the budget."""
        model = await ConfiguredModel.among(self._models, self.loop.release, self.loop.companion.model)
        self.loop.budget = model.budget
        return model

    async def search(self, query: str) -> None:
        names = data_stores(self.loop.release, self.loop.tools) if query else []
        await self._run([Call(id=name, name=name, arguments={"query": query}) for name in names])

    async def converse(self, prompt: Prompt, on_text: OnText = lambda text: None) -> ModelMessage:
        """Ask the model and run its calls, until it is done. Gives its last message."""
        for number in range(1, MAX_MODEL_CALLS + 1):
            offered = prompt.functions if number < MAX_MODEL_CALLS else ()
            message = await self.call_model(replace(prompt, functions=offered), on_text)
            calls, again = self.loop.calls_to_run(message, number)
            prompt = replace(prompt, messages=(*prompt.messages, message, *await self._run(calls)))
            if not again or (self._job.kind == "answer" and self.loop.proposed):
                break
            on_text("\n" if message.text.strip() else "")
        return message

    async def call_model(self, prompt: Prompt, on_text: OnText = lambda text: None) -> ModelMessage:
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
        step = JobStep(record=self._job.record, model=call)
        await self._store.write(answer_records.add_step, self._job.conversation, step, sent)
        return answer.message

    async def _run(self, calls: Sequence[Call]) -> list[ResultMessage]:
        first, self._calls = self._calls, self._calls + len(calls)
        numbered = list(enumerate(calls[:MAX_CALLS_AT_ONCE], first))
        outcomes = await each_of(numbered, lambda each: self._use(*each), len(numbered))
        outcomes += [f"Make at most {MAX_CALLS_AT_ONCE} calls at once."] * (len(calls) - len(numbered))
        return list(map(self.loop.take_result, calls, outcomes))

    async def _use(self, number: int, call: Call) -> ToolUse | str:
        """Runs a read, and only proposes what waits for a person. Text says why the call was refused."""
        record, session = self._job.record, self.loop.situation.session
        if (use := self._used.get(id := record_id(record, str(number)))) is None:
            if isinstance(checked := self.loop.check(call, id), str):
                return checked
            use, move = checked
            if use.state == "proposed":
                return use
            self.publish("call", msgspec.to_builtins(use))
            result = await self._tools.read(CallTool(session=session, turn=f"~{record}", key=id, use=move))
            use = replace(use, state=result.status, output=result.output)
            step = JobStep(record=record, use=use)
            await self._store.write(answer_records.add_step, self._job.conversation, step)
        self.publish("call", msgspec.to_builtins(use))
        return use
