"""PyTorch: `from_float` for a float network, quantized layers that `to_model` converts, and dropouts."""

from .conversion import to_model
from .dropout import CFARDropout, DropConnect, MedianDropout, StandardDropout
from .floats import from_float
from .layers import QuantConv2d, QuantConvTranspose2d, Quantizer, QuantLinear

__all__ = [
    "CFARDropout",
    "DropConnect",
    "MedianDropout",
    "QuantConv2d",
    "QuantConvTranspose2d",
    "QuantLinear",
    "Quantizer",
    "StandardDropout",
    "from_float",
    "to_model",
]
