"""QONNX in and out. docs/qonnx.md says what is accepted and what is written."""

from .exporter import export_model
from .importer import import_model

__all__ = ["export_model", "import_model"]
