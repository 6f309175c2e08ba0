from playcall.gateway.service import Service


class Desk(Service):
    pass
