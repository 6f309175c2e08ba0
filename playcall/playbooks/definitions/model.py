"""The `model` key of an agent, a playbook and a companion."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from playcall.core.model_messages import Thinking
from playcall.playbooks.definitions.base import Definition, from_name


def plain_spec(spec: str) -> str:
    """A `--model` value without stray spaces, and with its provider in lower case."""
    provider, colon, name = (part.strip() for part in spec.partition(":"))
    return provider.lower() + colon + name


Spec = Annotated[str, AfterValidator(plain_spec)]
Temperature = Annotated[float, Field(ge=0, le=2)]
OutputTokens = Annotated[int, Field(ge=16, le=65536)]
Dollars = Annotated[float, Field(ge=0, le=100_000)]


class Price(Definition):
    """US dollars for a million tokens."""

    input: Dollars
    """Input that is not cached."""
    output: Dollars
    """Output, reasoning included."""
    cached: Dollars | None = None
    """Input that is read from the provider's cache. By default, as `input`."""
    cache_write: Dollars | None = None
    """Input that is written to the provider's cache. By default, as `input`."""


class ModelOverride(Definition):
    """What is left out stays as it is for the rest of the agent."""

    name: Spec = ""
    """As for `--model`, such as `anthropic:NAME`."""
    thinking: Thinking | None = None
    """How long the model may reason before it answers."""
    temperature: Temperature | None = None
    """How much the model's answers vary."""
    max_output_tokens: OutputTokens | None = None
    """The most tokens in one answer."""


OwnModel = Annotated[ModelOverride, BeforeValidator(from_name, json_schema_input_type=str | ModelOverride)]


class ModelSettings(Definition):
    """How the model is called, and how much it is sent."""

    thinking: Thinking = "none"
    """How long the model may reason before it answers. One that cannot do `none` does as little as it can."""
    temperature: Temperature | None = None
    """By default, the model's own. It is not sent to a model that refuses or ignores it."""
    max_output_tokens: OutputTokens = 2048
    """The most tokens in one answer. A model that thinks gets more on top."""
    token_budget: int = Field(32_000, ge=256, le=250_000)
    """The most tokens in one prompt. Examples are dropped and old messages summarised to stay within it."""
    dynamic_examples: int = Field(5, ge=0, le=100)
    """The most `dynamic` examples in one prompt."""
    prices: dict[Spec, Price] = {}
    """Your own prices, by the model's whole name as in `--model`. They override the list prices."""

    def overridden(self, own: ModelOverride) -> "ModelSettings":
        changes = {key: value for key, value in vars(own).items() if key != "name" and value is not None}
        return self.model_copy(update=changes) if changes else self
