"""A patch needs the source pixels that its results depend on, and no others but to leave no gap."""

from itertools import pairwise, product

import numpy as np
import pytest

from bitvgg.compiler.fuse import fuse
from bitvgg.compiler.geometry import cut
from bitvgg.compiler.lay_out import lay_out
from bitvgg.compiler.legalise import legalise
from bitvgg_golden import Pool, Slice, Upsample
from bitvgg_target.config import CONFIGS
from support.networks import blank_conv, model_of

FULL, SHAPE = CONFIGS["full"], (13, 11, 1)


def window(size, stride, before=0):
    return lambda result: range(result * stride - before, result * stride - before + size)


# The layers, and for each axis the pixels that a result reads.
CASES = {
    "padded": ([blank_conv(1, 2, (4, 3), padding=(2, 1, 1, 0))], window(4, 1, 2), window(3, 1, 1)),
    "with gaps": (
        [blank_conv(1, 2, (1, 2), stride=(3, 4), padding=(0, 1, 0, 0))],
        window(1, 3),
        window(2, 4, 1),
    ),
    "pool": (
        [Pool(np.zeros(1, bool), size=(3, 2), stride=(2, 3), padding=1)],
        window(3, 2, 1),
        window(2, 3, 1),
    ),
    "fused pool": (
        [blank_conv(1, 1, (2, 3)), Pool(np.zeros(1, bool), size=(2, 3))],
        window(3, 2),
        window(5, 3),
    ),
    "repeated": ([Upsample((3, 2))], lambda y: [y // 3], lambda x: [x // 2]),
    "gathered": ([Slice((2, 1, 0), (12, 9, 1), (3, 2, 1))], window(1, 3, -2), window(1, 2, -1)),
}


@pytest.mark.parametrize("name", CASES)
def test_a_patch_needs_what_its_results_read(name):
    layers, *reads = CASES[name]
    model = model_of(SHAPE, *layers)
    tasks, maps = lay_out(model, legalise(model, FULL), FULL)
    (task,) = fuse(tasks, [len(layers)], maps, FULL)
    for axis, piece in product((0, 1), (1, 2, 5)):
        patches, size = cut(task.shape[axis], piece), SHAPE[axis]
        read = [
            [pixel for result in range(*patch) for pixel in reads[axis](result)]
            for patch in zip(*patches, strict=True)
        ]
        wanted = [(max(pixels[0], 0), min(pixels[-1] + 1, size)) for pixels in read]
        needed = task.needed_spans(task.operands[0], axis, patches, range(task.window.size[axis]))
        assert list(zip(*needed, strict=True)) == wanted
        if name != "gathered":
            wanted = [
                (first, max(stop, after)) for (first, stop), (after, _) in pairwise([*wanted, (size, size)])
            ]
        assert list(zip(*task.source_spans(0, axis, patches), strict=True)) == wanted
