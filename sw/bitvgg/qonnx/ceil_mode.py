"""Below opset 22, ONNX's shape inference counts a window that starts past the map. No runtime computes it."""

from collections.abc import Mapping

import numpy as np
from onnx import NodeProto, helper

from bitvgg_golden.maps import Shape

from .nodes import attributes


def drop_empty_windows(node: NodeProto, shapes: Mapping[str, Shape]) -> bool:
    """Gives such a pool padding that makes the same windows in every opset. Returns whether it changed."""
    if node.op_type not in ("AveragePool", "MaxPool") or not {node.input[0], node.output[0]} <= shapes.keys():
        return False
    given = attributes(node)
    if not given.get("ceil_mode") or given.get("auto_pad", "").startswith("SAME"):
        return False
    sides, counts = (np.array(shapes[name][2:]) for name in (node.input[0], node.output[0]))
    before, after = np.reshape(given.get("pads", [0] * 2 * len(sides)), (2, -1))
    strides = np.array(given.get("strides", 1))
    if not (is_empty := (counts - 1) * strides >= before + sides).any():
        return False
    spans = np.subtract(given["kernel_shape"], 1) * given.get("dilations", 1) + 1
    needed = ((counts - is_empty - 1) * strides + spans - before - sides).clip(0)
    options = {**given, "auto_pad": "NOTSET"}
    if given.get("count_include_pad") and any(given.get("pads", ())) and (needed > after).any():
        # An average counts its padding, but not what hangs over that.
        options["pads"] = [*before.tolist(), *np.minimum(needed, after).tolist()]
    else:
        options.update(pads=[*before.tolist(), *needed.tolist()], ceil_mode=0)
        if not any(given.get("pads", ())):
            options.pop("count_include_pad", None)
    del node.attribute[:]
    node.attribute.extend(helper.make_attribute(*option) for option in options.items())
    return options != given
