"""Picks a model from those that a provider lists, for a user who has named none.

No name is hard-coded, since providers retire their models within a year or so.
"""

import re
from collections.abc import Sequence

from playcall.core.model_messages import Usage
from playcall.models import prices

MOST_DOLLARS = 10
"""For a million output tokens. Below this lie the quick models that suit a waiting customer."""

_GENERAL = re.compile(r"(gpt-\d|gemini-|claude-|nova-)")
_SPECIAL = re.compile(
    r"image|vision|audio|speech|tts|transcri|translat|live|realtime|sonic|canvas|reel|embed|search|research"
    r"|codex|computer|robot|cyber|health|law|instruct|moderation|custom|:(?!\d)"
)
_PREVIEW = re.compile(r"preview|exp|beta")
_DATE = re.compile(r"-(\d{4}-?\d\d-?\d\d|\d\d-\d{4}|\d\d-\d\d|\d{3,4})(?![\d.])|-v\d.*")


def pick(listed: Sequence[str], price_list: str) -> str:
    """The newest stable general model that is not expensive. Empty if no listed model is a general one."""
    names = [name for name in listed if _GENERAL.search(name) and not _SPECIAL.search(name)]
    return max(names, key=lambda name: _rank(name, price_list), default="")


def pick_unlisted(price_list: str) -> str:
    """For a provider that is down or lists nothing, from the models that the price list knows it to have."""
    from genai_prices.data_snapshot import get_snapshot

    models = (model for each in get_snapshot().providers if each.id == price_list for model in each.models)
    # Bedrock's entries are price classes. Of those, only the global ones are also names that can be called.
    start = {"aws": "global.", "google": "gemini"}.get(price_list, "")
    return pick([each.id for each in models if each.id.startswith(start) and not each.deprecated], price_list)


def _rank(name: str, price_list: str) -> tuple[object, ...]:
    found = prices.listing(price_list, name)
    # A million at once would fall into the higher tier that some models have for long prompts.
    cost = found and found.cost(Usage(output=1000))
    affordable = 1 if cost is None else 2 if cost * 1000 < MOST_DOLLARS else 0
    version = [int(number) for number in re.findall(r"\d+", _DATE.sub("", name))]
    current = not (found and found.model.deprecated)
    # Within a version, the costlier model is more capable, and the shorter name is an alias, not a snapshot.
    return current, not _PREVIEW.search(name), affordable, version, (cost or 0) * (affordable - 1), -len(name)
