"""The program of a `RuntimeProcess`. It is sent a graph, and then answers each batch with the outputs."""

import os
import sys
from collections.abc import Callable, Sequence

import numpy as np

from bitvgg.tails.messages import receive, send
from bitvgg_golden.maps import Array


def main(runtime: str) -> None:
    # What a library prints must not get among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    run = _loaded(runtime, receive(sys.stdin.buffer)[0].tobytes())
    while batches := receive(sys.stdin.buffer):
        rows = [run(inputs) for inputs in zip(*batches, strict=True)]
        if len({tuple(output.shape for output in row) for row in rows}) > 1:
            raise ValueError("the size of an output depends on the data")
        send(replies, [np.stack(outputs) for outputs in zip(*rows, strict=True)])


def _loaded(runtime: str, graph: bytes) -> Callable[[Sequence[Array]], list[Array]]:
    if runtime == "litert":
        from bitvgg.tails.on_litert import LitertTail

        return LitertTail(graph).run
    from bitvgg.tails.on_onnx import OnnxTail

    return OnnxTail(graph).run


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except Exception as error:
        sys.exit(" ".join(str(error).split()) or type(error).__name__)
