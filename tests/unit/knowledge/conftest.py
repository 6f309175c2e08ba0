from tests.support.knowledge import store, tool

__all__ = ["store", "tool"]
