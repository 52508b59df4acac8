"""Whatever NumPy can do to a tensor's layout, the layers that are found for it do to the map."""

import numpy as np
import pytest

from bitvgg.lowering.builder import Builder
from bitvgg.lowering.inputs import coded_input
from bitvgg.lowering.operations.arranging import as_planes, unbordered, whole
from bitvgg.lowering.operations.joining import joined
from bitvgg.lowering.operations.padding import padded
from bitvgg.lowering.tensors import channels_first


def values(builder, tensor, codes):
    tensor, maps = unbordered(builder, tensor), {builder.nodes[0]: codes[None]}
    for node in builder.nodes[1:]:
        maps[node] = node.layer.run(*(maps[source] for source in node.sources))
    return maps[tensor.origin.node].ravel()[tensor.places]


def moved(rng, builder, tensor, array):
    """One random change, to both."""
    axis, kind, order = rng.integers(3), rng.integers(8), rng.permutation(3)
    start, step, picks = (
        rng.integers(array.shape[axis]),
        rng.integers(1, 3),
        rng.integers(array.shape[axis], size=3),
    )
    if kind == 0:
        widths, code = rng.integers(3, size=(3, 2)) * rng.integers(2, size=(3, 1)), rng.choice([7, 9])
        return padded(builder, tensor, widths, code, 0), np.pad(array, widths, constant_values=code)
    if kind == 1:
        parts = [
            as_planes(builder, tensor.viewed(places))[0]
            for places in (tensor.places, np.flip(tensor.places, axis))
        ]
        return joined(builder, parts, axis, 0), np.concatenate([array, np.flip(array, axis)], axis)
    move = [
        lambda given: given.transpose(order),
        lambda given: given.take(range(start, given.shape[axis], step), axis),
        lambda given: given.repeat(step + 1, axis),
        lambda given: given.take(picks, axis),
        lambda given: given.reshape(np.take(given.shape, order)),
        lambda given: np.flip(given, axis),
    ][kind - 2]
    return tensor.viewed(move(tensor.places)), move(array)


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_any_chain_of_moves_gives_numpys_result(first):
    for rng in map(np.random.default_rng, range(first, first + 100)):
        shape, builder = tuple(rng.integers(1, 5, 3).tolist()), Builder(is_exact=True)
        codes = rng.integers(256, size=shape, dtype=np.uint8)
        tensor, array = coded_input(builder, shape, channels_first(shape)), np.moveaxis(codes, -1, 0)
        for _ in range(rng.integers(1, 4)):
            tensor, array = moved(rng, builder, tensor, array)
        (planes, axes), tidy = as_planes(builder, tensor), whole(builder, tensor)
        assert np.array_equal(planes.places, axes.places(planes.extent)) and tidy.is_whole
        for one in (tensor, planes, tidy):
            np.testing.assert_array_equal(values(builder, one, codes), array)
        assert not builder.refusals
