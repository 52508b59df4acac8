"""From an ONNX file, through the lowering, to a model."""
