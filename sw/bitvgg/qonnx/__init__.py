"""QONNX in and out. docs/qonnx.md says what is accepted and what is written."""

from .exporter.graph import export_model
from .importer.network import import_model

__all__ = ["export_model", "import_model"]
