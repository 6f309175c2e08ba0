"""Authors' regular expressions. They are RE2, so that no text can make one run for long."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=1024)
def pattern(source: str, *, any_case: bool = False) -> Any:
    """Raises `ValueError`."""
    import re2

    options = re2.Options()
    options.case_sensitive, options.log_errors = not any_case, False
    try:
        return re2.compile(source, options)
    except re2.error as error:
        raise ValueError(
            f"`{source}` is not a regular expression: {error.args[0].decode(errors='replace')}"
        ) from None
