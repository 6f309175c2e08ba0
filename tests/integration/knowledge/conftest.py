from tests.support.knowledge import tool

__all__ = ["tool"]
