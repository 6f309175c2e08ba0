"""What a model call costs. List prices come from the genai-prices package, which is read offline."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from playcall.core.model_messages import Usage
from playcall.playbooks.definitions.model import Price

if TYPE_CHECKING:
    from genai_prices import types

_PLACES = 9
_CLOSED = re.compile(r"(?<![a-z0-9])(gpt-\d|o\d(?![\w.])|claude-|gemini-)", re.IGNORECASE)


def is_closed(model: str) -> bool:
    """Whether the name is that of a model which only its maker runs, whichever gateway leads to it."""
    return bool(_CLOSED.search(model)) and "distill" not in model.lower()


class Listing(NamedTuple):
    """A model's entry in the price list."""

    provider: "types.Provider"
    model: "types.ModelInfo"

    def cost(self, usage: Usage) -> float | None:
        from genai_prices import Usage as Tokens

        tokens = Tokens(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cached,
            cache_write_tokens=usage.cache_written,
        )
        try:
            return round(float(self.model.calc_price(tokens, self.provider).total_price), _PLACES)
        except ValueError:  # The provider's counts do not add up.
            return None


@lru_cache(maxsize=4096)
def listing(price_list: str, model: str) -> Listing | None:
    """`price_list` is a provider's id in the price list, or a server's URL.

    On a server that the list does not know, a closed model has its maker's price, and any other has none.
    """
    from genai_prices.data_snapshot import get_snapshot

    ways: list[tuple[str, str | None, str | None]] = [(model, price_list, None)]
    if "://" in price_list:
        ways = [(model, None, price_list)]
        ways += [(model.rpartition("/")[2], None, None)] if is_closed(model) else []
    for name, provider_id, url in ways:
        with suppress(LookupError):
            return Listing(*get_snapshot().find_provider_model(name, None, provider_id, url))
    return None


def cost_at(price: Price, usage: Usage) -> float:
    cached = price.input if price.cached is None else price.cached
    written = price.input if price.cache_write is None else price.cache_write
    fresh = max(usage.input - usage.cached - usage.cache_written, 0)
    total = fresh * price.input + usage.cached * cached + usage.cache_written * written
    return round((total + usage.output * price.output) / 1e6, _PLACES)
