from tests.support.packages import site

__all__ = ["site"]
