from tests.support.tools import api, folder, load, make_server, server

__all__ = ["api", "folder", "load", "make_server", "server"]
