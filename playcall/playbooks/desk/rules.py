from playcall.playbooks.messages import Record
from playcall.playbooks.release import Release


class DeskRules(Record, frozen=True, kw_only=True):
    pass


def desk_rules(release: Release) -> DeskRules:
    return DeskRules()
