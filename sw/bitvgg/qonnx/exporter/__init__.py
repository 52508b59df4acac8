"""From a model to a QONNX graph that gives the same integers."""
