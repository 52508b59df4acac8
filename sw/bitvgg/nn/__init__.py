"""CFAR-Dropout and the regularisers it is compared with, for use in any PyTorch network."""

from .dropout import CFARDropout, DropConnect, MedianDropout, StandardDropout

__all__ = ["CFARDropout", "DropConnect", "MedianDropout", "StandardDropout"]
