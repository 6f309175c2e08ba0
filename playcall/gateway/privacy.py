from playcall.gateway.service import Service


class Privacy(Service):
    pass
