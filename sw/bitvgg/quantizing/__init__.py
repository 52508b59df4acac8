"""From a float network to an 8-bit model, for every front end: lower it, judge it, and try to do better."""

from .conversion import FloatGraph, QuantizedConversion
from .search import quantize

__all__ = ["FloatGraph", "QuantizedConversion", "quantize"]
