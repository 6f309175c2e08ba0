from playcall.gateway.service import Service


class Companion(Service):
    pass
