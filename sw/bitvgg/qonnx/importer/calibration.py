"""An 8-bit quantizer for an input that has none, with its scale chosen from samples."""

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array

from ...lowering.grid import FLOAT32_NOISE, TOP_CODE, find_units
from ...onnx_safety import QONNX_DOMAIN
from ..cleaning import clean
from ..executor import Executor
from .cutting import part

NODE = "input quantizer"


def with_input_quantizer(graph: ModelProto, tensor: str, values: Array) -> tuple[ModelProto, str]:
    """A cleaned copy of `graph` that quantizes `tensor` to suit its inputs `values`, and a note on that."""
    if tensor != graph.graph.input[0].name:
        (values,) = Executor(part(graph, [tensor]), min(len(values), 256)).run(values)
    step, zero = _scale_and_zero(values)

    copy = ModelProto()
    copy.CopyFrom(graph)
    nodes, operands = copy.graph.node, {f"{NODE}/scale": step, f"{NODE}/zero": zero, f"{NODE}/bits": 8}
    readers = [index for index, node in enumerate(nodes) if tensor in node.input]
    for index in readers:
        nodes[index].input[:] = [NODE if name == tensor else name for name in nodes[index].input]
    quantizer = helper.make_node(
        "Quant", [tensor, *operands], [NODE], NODE, domain=QONNX_DOMAIN, signed=0, narrow=0
    )
    nodes.insert(min(readers, default=len(nodes)), quantizer)
    copy.graph.initializer.extend(
        numpy_helper.from_array(np.array(value, np.float32), name) for name, value in operands.items()
    )
    note = (
        f"The graph has no input quantizer, so the samples chose one: steps of {step:.4g} from"
        f" {-zero * step:.4g} to {(TOP_CODE - zero) * step:.4g}. Layers are compared with it in place"
    )
    return clean(copy).model, note


def _scale_and_zero(values: Array) -> tuple[float, int]:
    """Zero has a code, for padding. Samples that lie on 256 even levels already keep their step."""
    low, high = min(float(values.min()), 0.0), max(float(values.max()), 0.0)
    if not 0 < high - low < np.inf:
        raise BitvggError("the inputs must be finite and not all zero, for a scale to be chosen from them")
    heights = np.append(np.unique(values), 0)[None].astype(np.float64) - low
    unit = find_units(heights, TOP_CODE, np.array([[FLOAT32_NOISE * (high - low)]]))
    # One spare step, since the zero point is rounded.
    step = (high - low) / (TOP_CODE - bool(low and high)) if unit is None else unit.item()
    return step, min(TOP_CODE, int(np.ceil(-low / step - 1e-3)))
