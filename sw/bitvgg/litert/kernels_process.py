"""Runs LiteRT's reference kernels in a process of its own, since a damaged graph can crash them.

Its arguments are the kind of kernels, a graph, a batch and the numbers of tensors. For each input, it writes
those tensors' bytes. Given no batch, it writes the shape that each tensor comes to have, as JSON.
"""

import json
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def main(kernels: str, graph: str, batch: str | None = None, *tensors: str) -> None:
    interpreter = Interpreter(
        graph,
        experimental_op_resolver_type=OpResolverType[kernels],
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]
    if batch is None:
        # A size that the graph computes is known only after a run.
        interpreter.set_tensor(source["index"], np.zeros(source["shape"], source["dtype"]))
        interpreter.invoke()
        json.dump(
            {one["index"]: one["shape"].tolist() for one in interpreter.get_tensor_details()}, sys.stdout
        )
        return
    # Past its last box, SSD's post-processing leaves whatever its outputs held.
    custom = [one for one in interpreter._get_ops_details() if one["op_name"].startswith("TFLite_")]
    for values in np.load(batch, mmap_mode="r"):
        for stale in (number for operator in custom for number in operator["outputs"]):
            interpreter.tensor(stale)().fill(0)
        interpreter.set_tensor(source["index"], np.reshape(values, source["shape"]))
        interpreter.invoke()
        for number in tensors:
            sys.stdout.buffer.write(interpreter.get_tensor(int(number)).tobytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
