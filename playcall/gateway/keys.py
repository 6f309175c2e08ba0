from playcall.gateway.service import Service


class Keys(Service):
    pass
