"""The ONNX operators that import knows. Each is one function under `@reads`, in one of these modules."""

from . import elementwise, layout, quantizers, windows
from .call import Call, reads

__all__ = ["Call", "elementwise", "layout", "quantizers", "reads", "windows"]
