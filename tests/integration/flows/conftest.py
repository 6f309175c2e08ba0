from tests.support.tools import make_server, server

__all__ = ["make_server", "server"]
