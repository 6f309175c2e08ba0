from playcall.playbooks.definitions.base import Definition


class Queue(Definition):
    pass
