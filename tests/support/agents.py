"""Agent folders for tests. Most are the agent of `shop.py`, with a few changes."""

import textwrap

import yaml

from playcall.authoring.folder import build_release
from tests.support.shop import AGENT


def write_agent(folder, changes=None, base=AGENT):
    """Write `base` with `changes`: a dict is merged into a file's, text replaces it, and None removes it."""
    files = dict(base)
    for path, change in (changes or {}).items():
        files[path] = files.get(path, {}) | change if isinstance(change, dict) else change
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (folder / path).unlink(missing_ok=True)
        else:
            text = (
                content
                if isinstance(content, str)
                else yaml.safe_dump(content, allow_unicode=True, sort_keys=False)
            )
            (folder / path).write_text(text, encoding="utf-8")
    return folder


def write_files(folder, text):
    """`text` holds the files, each after a line such as `--- flows/main`. The agent starts with `main`."""
    files = {"agent.yaml": "name: shop\nstart: main\n"}
    for part in textwrap.dedent(text).split("--- ")[1:]:
        name, _, content = part.partition("\n")
        files[name if "." in name else f"{name}.yaml"] = content
    return write_agent(folder, base=files)


def guarded(**guards):
    """The change that puts these guards on the shop's write."""
    return {"tools/orders.yaml": {"actions": {"createRefund": {"guards": guards}}}}


def release_of(folder, agent=None):
    """`agent` is changes for `write_agent`, or text for `write_files`."""
    return build_release((write_files if isinstance(agent, str) else write_agent)(folder, agent))
