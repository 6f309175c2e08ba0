"""One model under examination, with the playbooks that it would run and what its calls have cost."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import closing

from playcall.core.model_messages import Answer, ModelMessage, Prompt, PromptMessage
from playcall.core.tokens import estimate_tokens
from playcall.engine.spending import Spending
from playcall.models.adapter import Adapter
from playcall.models.configured import ConfiguredModel
from playcall.models.protocol import ModelUnavailable
from playcall.models.ranking.examples import ExampleChooser
from playcall.playbooks.definitions.model import ModelOverride
from playcall.playbooks.prompt import example_costs, fixed_cost, render
from playcall.playbooks.release import Release

_MAX_WAIT = 10


class Examination:
    def __init__(self, model: Adapter, release: Release, *, is_default: bool) -> None:
        self.model, self.release = model, release
        self._names = {model.name, ""} if is_default else {model.name}
        self.playbooks = [name for name, each in release.playbooks.items() if self.runs(each.model)]
        self.playbooks.sort(key=lambda name: name != release.agent.start)
        self.spending = Spending()
        self.asking = ""
        """The playbook or companion whose prompt was sent last."""
        self.called: tuple[str, Prompt, ModelMessage] | None = None
        """The playbook, the prompt and the message of a call that the model has made."""

    def runs(self, own: ModelOverride) -> bool:
        return own.name in self._names

    def budget(self, own: ModelOverride) -> int:
        return ConfiguredModel(self.model, self.release, own).budget

    async def ask(
        self,
        owner: str,
        prompt: Prompt,
        *,
        own: ModelOverride | None = None,
        on_text: Callable[[str], None] = lambda text: None,
    ) -> Answer:
        """`owner` is a playbook, unless `own` gives a companion's settings. Raises `ModelError`."""
        self.asking = owner
        model = ConfiguredModel(self.model, self.release, own or self.release.playbooks[owner].model)
        try:
            _, answer = await model.answer(prompt, on_text)
        except ModelUnavailable as error:
            await asyncio.sleep(min(error.retry_after or 0.25, _MAX_WAIT))
            _, answer = await model.answer(prompt, on_text)
        self.spending.add(answer.usage)
        return answer

    async def say(self, playbook: str, *messages: PromptMessage) -> Answer:
        """Asks with the playbook's instructions and functions, and no examples."""
        return await self.ask(playbook, render(self.release, playbook, [], messages))

    async def with_examples(self, playbook: str, conversation: Sequence[PromptMessage]) -> Prompt:
        """The prompt of a real conversation, except that no embedding model ranks its examples."""
        release = self.release
        room = self.budget(release.playbooks[playbook].model) - fixed_cost(release, playbook)
        with closing(ExampleChooser(None)) as chooser:
            chosen = await chooser.choose(
                release,
                playbook,
                costs=example_costs(release, playbook),
                conversation=conversation,
                first_message="",
                language=release.agent.language,
                budget=max(room - estimate_tokens(conversation), 0),
            )
        return render(release, playbook, [used.position for used in chosen.used], conversation)
