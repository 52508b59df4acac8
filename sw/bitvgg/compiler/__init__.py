"""Compiles a model for one engine. `plan.py` lists the passes."""

from .legalise import BrokenLimit, check_model, refusals
from .limits import LIMITS
from .quickest import compile_model

__all__ = ["LIMITS", "BrokenLimit", "check_model", "compile_model", "refusals"]
