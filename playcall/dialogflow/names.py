"""Google's resource names. Any project, location and environment will do, and responses repeat them."""

import re
from typing import NamedTuple

from playcall.core.errors import BadInput

PROJECT = "projects/*[/locations/*]"
CONVERSATION = f"{PROJECT}/conversations/*"
PARTICIPANT = f"{CONVERSATION}/participants/*"
PROFILE = f"{PROJECT}/conversationProfiles/*"
ANSWER_RECORD = f"{PROJECT}/answerRecords/*"
SESSION = "projects/*/locations/*/agents/*[/environments/*]/sessions/*"

_MAX_LENGTH = 1024


class Name(NamedTuple):
    text: str
    ids: dict[str, str]
    """By collection, such as `conversations`."""

    def up_to(self, collection: str) -> str:
        count = list(self.ids).index(collection) + 1
        return "/".join(self.text.split("/")[: 2 * count])

    @property
    def project(self) -> str:
        return self.up_to("locations" if "locations" in self.ids else "projects")

    @property
    def conversation(self) -> str:
        return self.ids["conversations"]


def pattern_of(template: str) -> str:
    """In a template, `*` is one segment and brackets enclose what may be left out."""
    return template.replace("[", "(?:").replace("]", ")?").replace("*", "[^/]+")


def parse(template: str, text: str) -> Name:
    if len(text) > _MAX_LENGTH or not re.fullmatch(pattern_of(template), text):
        raise BadInput(f"The name `{text[:200]}` does not have the form {template}.")
    segments = text.split("/")
    return Name(text, dict(zip(segments[::2], segments[1::2], strict=True)))


def last_id(name: str) -> str:
    return name.rpartition("/")[2]
