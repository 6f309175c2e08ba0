"""Token estimates that need no tokenizer, and so are the same for every model and on replay."""

import msgspec


def estimate_tokens(value: object) -> int:
    """Errs high for most text: a token to 3.5 bytes of JSON, which is about one to a CJK character."""
    return len(msgspec.json.encode(value)) * 2 // 7 + 1
