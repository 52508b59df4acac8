"""Compiles a model to a program for one configuration of the engine."""

from .limits import LayerShape, check_architecture, check_model

__all__ = ["LayerShape", "check_architecture", "check_model"]
