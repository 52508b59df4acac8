"""What stops an operator before its own reader sees it: its types and its scales."""

from __future__ import annotations

import numpy as np

from .graph import Operator, StoredTensor

BYTES = ("int8", "uint8")
FULL_INTEGER = (
    "import the network in plain float32 or float16, with --data or --inputs, or convert it with"
    " optimizations = [Optimize.DEFAULT], a representative_dataset"
    " and supported_ops = [OpsSet.TFLITE_BUILTINS_INT8]"
)
_INDICES = ("int32", "int64")


def operator_problem(operator: Operator) -> str | None:
    """Why the operator is not plain 8-bit arithmetic, if it is not."""
    tensors = [tensor for tensor in (*operator.inputs, *operator.outputs) if tensor.dtype not in _INDICES]
    varying, constants = ({t.dtype for t in tensors if t.is_constant == wanted} for wanted in (False, True))
    if "float32" in varying and constants & {*BYTES, "int4"}:
        return f"it is hybrid, with integer weights but float activations; {FULL_INTEGER}"
    if any("float" in dtype for dtype in varying):
        return f"it computes in float, not int8; {FULL_INTEGER}"
    if others := varying.difference(BYTES):
        return f"its activations are {min(others)}, not int8; {FULL_INTEGER}"
    if others := constants.difference(BYTES):
        return f"its constants are {min(others)}, not int8; {FULL_INTEGER}"
    return next(filter(None, map(scale_problem, tensors)), None)


def scale_problem(tensor: StoredTensor) -> str | None:
    scales, zero_points = tensor.scales, tensor.zero_points
    if tensor.dtype not in BYTES or not len(scales) or not len(zero_points):
        return f"a tensor is not quantized to int8; {FULL_INTEGER}"
    if len(scales) > 1 and not tensor.is_constant:
        return "an activation has a scale for each channel; quantize activations by the tensor"
    sound = (scales < 2**30) & (scales >= 0 if len(scales) > 1 else scales > 2.0**-60)
    if not (np.all(sound) and 0 <= tensor.zero_code < 256 and tensor.size):
        return "a tensor's scale, zero point or shape is out of range; the file is damaged"
    return None
