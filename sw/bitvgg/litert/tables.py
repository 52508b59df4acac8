"""Functions of one value, as LiteRT's own kernels give them for each of the 256 codes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bitvgg_golden.maps import Array

from .graph import Operator, StoredTensor
from .reference import reference_values
from .writing import graph_file

_EVERY = np.arange(256)


def tabulate(operators: Sequence[Operator]) -> dict[Operator, Array]:
    """Each one's codes as (1, code), or with a constant operand as (its code, code). One run makes all."""
    alone = list(map(_on_every_code, operators))
    outputs = [replace(operator.output, number=number) for number, operator in enumerate(alone, 1)]
    unused = replace(outputs[0], shape=(1,))
    content = graph_file(alone, [unused], [operator.output for operator in alone])
    (tables,) = reference_values(content, np.zeros((1, 1), unused.dtype), outputs)
    return {
        operator: table.reshape(-1, len(_EVERY)).astype(np.int64) - operator.output.least
        for operator, table in zip(operators, tables, strict=True)
    }


def _on_every_code(operator: Operator) -> Operator:
    source, *others = operator.inputs
    shape = (len(_EVERY) if others else 1, len(_EVERY))
    inputs = (
        _holding(source, np.broadcast_to(_EVERY, shape)),
        *(_holding(one, _EVERY[:, None]) for one in others),
    )
    return replace(operator, inputs=inputs, outputs=(replace(operator.output, shape=shape),))


def _holding(tensor: StoredTensor, codes: Array) -> StoredTensor:
    return replace(
        tensor, shape=codes.shape, is_constant=True, data=(codes + tensor.least).astype(tensor.dtype)
    )
