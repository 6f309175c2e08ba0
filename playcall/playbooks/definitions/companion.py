from playcall.playbooks.definitions.base import Definition


class Companion(Definition):
    pass


class Profile(Definition):
    pass
