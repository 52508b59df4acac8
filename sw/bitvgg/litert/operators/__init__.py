"""The LiteRT operators that import knows. Each is one function under `@reads`, in one of these modules."""

from . import elementwise, layout, windows
from .call import OperatorCall, reads

__all__ = ["OperatorCall", "elementwise", "layout", "reads", "windows"]
