"""Compiles a model to programs for one configuration of the engine."""

from .limits import LayerShape, check_architecture, check_model

__all__ = ["LayerShape", "check_architecture", "check_model"]
