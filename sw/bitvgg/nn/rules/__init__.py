"""What each PyTorch operation does to a traced tensor. Each rule has the arguments of the operation."""

from . import layout, pointwise, windows  # noqa: F401  They fill the table.
from .common import SAMPLES, Traced, TracedCall, rule

__all__ = ["SAMPLES", "Traced", "TracedCall", "rule"]
