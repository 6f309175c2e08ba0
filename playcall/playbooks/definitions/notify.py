from playcall.playbooks.definitions.base import Definition


class Notify(Definition):
    pass
