"""The model call: choose examples, render the prompt, stream the answer and check it."""

import time
from collections.abc import Callable

from playcall.activities.clock import milliseconds_since
from playcall.activities.examples import ExampleChooser
from playcall.activities.models.seam import Model, ModelUnavailable, PromptTooLong
from playcall.playbooks.budget import cut_point, summary_prompt, summary_tokens
from playcall.playbooks.interpret import interpret
from playcall.playbooks.machine.effects import Condensed, ModelCall, Think, Thought
from playcall.playbooks.prompt import example_costs, fixed_cost
from playcall.playbooks.release import Release
from playcall.playbooks.results import clip
from playcall.playbooks.thinking import conversation_of, prompt_for
from playcall.playbooks.tokens import estimate_tokens


class Thinker:
    """Does the work of the activity, and of a replay that asks a model again."""

    def __init__(self, model: Model, chooser: ExampleChooser) -> None:
        self.model = model
        self._chooser = chooser

    def budget(self, release: Release) -> int:
        settings, window = release.agent.model, self.model.context_tokens
        if window is None:
            return settings.token_budget
        return min(settings.token_budget, window - min(settings.max_output_tokens, window // 4))

    async def think(
        self, release: Release, think: Think, on_text: Callable[[str], None]
    ) -> Thought | Condensed:
        """Raises `ModelError`. Old messages give way only when they leave examples under a third of the room."""
        name, conversation = think.frame.entry.name, conversation_of(release, think)
        room = max(self.budget(release) - fixed_cost(release, name), 0)
        costs, used = example_costs(release, name), estimate_tokens(conversation)
        allowed = room - min(sum(costs), room // 3)
        if used > allowed and (condensed := await self._condense(release, think, allowed // 2)):
            return condensed
        examples = await self._chooser.choose(
            release,
            name,
            costs=costs,
            conversation=conversation,
            first_message=think.frame.first_message,
            language=think.session.language,
            budget=max(room - used, 0),
        )
        prompt, record = prompt_for(release, think, examples)
        started = time.monotonic()
        try:
            answer = await self.model.complete(prompt, on_text)
        except PromptTooLong:  # The model's window is smaller than the budget.
            if condensed := await self._condense(release, think, used // 4, budget=used):
                return condensed
            raise
        call = ModelCall(
            model=answer.model or self.model.name,
            prompt=record,
            answer=answer,
            milliseconds=milliseconds_since(started),
        )
        return interpret(release, think, call)

    async def _condense(self, release: Release, think: Think, keep: int, budget: int = 0) -> Condensed | None:
        frame, budget = think.frame, max(budget or self.budget(release), 256)
        count = cut_point(frame.transcript, keep)
        if estimate_tokens(frame.transcript[:count]) <= summary_tokens(budget):
            return None
        prompt = summary_prompt(frame.earlier, frame.transcript[:count], budget)
        answer = await self.model.complete(prompt, lambda text: None)
        if not (summary := answer.message.text.strip()):
            raise ModelUnavailable("The model gave an empty summary.")
        summary = clip(summary, summary_tokens(budget) * 4)
        return Condensed(
            count=count, summary=summary, model=answer.model or self.model.name, usage=answer.usage
        )
