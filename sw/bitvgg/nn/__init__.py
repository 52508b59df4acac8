"""Layers for any PyTorch network: quantized ones that `to_model` takes to the engine, and dropouts."""

from .conversion import to_model
from .dropout import CFARDropout, DropConnect, MedianDropout, StandardDropout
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
    "to_model",
]
