from playcall.playbooks.definitions.base import Definition


class PrivacySettings(Definition):
    pass
