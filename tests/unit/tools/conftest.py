from tests.support.tools import folder, load

__all__ = ["folder", "load"]
