"""The model call: choose examples, render the prompt, stream the answer and check it."""

import time
from collections.abc import Callable

from playcall.core.clock import milliseconds_since
from playcall.core.tokens import estimate_tokens
from playcall.engine.interpret import interpret
from playcall.engine.prompting import conversation_of, prompt_for
from playcall.engine.records.effects import CallModel, ModelCall, ModelResult, Summarised
from playcall.models.configured import ConfiguredModel
from playcall.models.protocol import ModelUnavailable, PromptTooLong
from playcall.models.ranking.examples import ExampleChooser
from playcall.playbooks.prompt import example_costs, fixed_cost
from playcall.playbooks.prompt_notes import clip
from playcall.playbooks.release import Release
from playcall.playbooks.summaries import cut_point, summary_prompt, summary_tokens


class ModelCaller:
    """Does the work of the activity, and of a replay that asks a model again."""

    def __init__(self, chooser: ExampleChooser) -> None:
        self._chooser = chooser

    async def call(
        self, model: ConfiguredModel, release: Release, effect: CallModel, on_text: Callable[[str], None]
    ) -> ModelResult | Summarised:
        """Raises `ModelError`. Old messages are summarised only once examples have under a third of the room."""
        name, conversation, budget = effect.frame.entry.name, conversation_of(release, effect), model.budget
        room = max(budget - fixed_cost(release, name), 0)
        costs, used = example_costs(release, name), estimate_tokens(conversation)
        allowed = room - min(sum(costs), room // 3)
        if used > allowed and (summarised := await _summarise(model, effect, allowed // 2, budget)):
            return summarised
        examples = await self._chooser.choose(
            release,
            name,
            costs=costs,
            conversation=conversation,
            first_message=effect.frame.first_message,
            language=effect.session.language,
            budget=max(room - used, 0),
        )
        prompt, record = prompt_for(release, effect, examples)
        started = time.monotonic()
        try:
            answered_by, answer = await model.answer(prompt, on_text)
        except PromptTooLong:  # The model's window is smaller than the budget.
            if model.budget < budget:  # And the adapter has now found out how small.
                return await self.call(model, release, effect, on_text)
            if summarised := await _summarise(model, effect, used // 4, used):
                return summarised
            raise
        call = ModelCall(
            model=answered_by, prompt=record, answer=answer, milliseconds=milliseconds_since(started)
        )
        return interpret(release, effect, call)


async def _summarise(model: ConfiguredModel, effect: CallModel, keep: int, budget: int) -> Summarised | None:
    frame, budget = effect.frame, max(budget, 256)
    count = cut_point(frame.transcript, keep)
    if estimate_tokens(frame.transcript[:count]) <= summary_tokens(budget):
        return None
    prompt = summary_prompt(frame.earlier, frame.transcript[:count], budget)
    answered_by, answer = await model.plain_answer(prompt, lambda text: None)
    if not (summary := answer.message.text.strip()):
        raise ModelUnavailable("The model gave an empty summary.")
    summary = clip(summary, summary_tokens(budget) * 4)
    return Summarised(count=count, summary=summary, model=answered_by, usage=answer.usage)
