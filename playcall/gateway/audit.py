from playcall.gateway.service import Service


class Audit(Service):
    pass
