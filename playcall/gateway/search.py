from playcall.gateway.service import Service


class Search(Service):
    pass
