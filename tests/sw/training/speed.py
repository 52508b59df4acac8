"""`make bench-training`: images a second of one recipe's steps, at each precision and in Brevitas."""

import sys
import time

import numpy as np
import torch
from brevitas import nn as quantized
from brevitas.quant import SignedBinaryWeightPerTensorConst
from torch import nn

from bitvgg.cli.printing import table
from bitvgg.data import Split
from bitvgg.training.loop import has_fast_bfloat16
from bitvgg.training.plan import plan_units
from bitvgg.training.recipe import load_recipe
from bitvgg.training.trainer import Trainer

SHAPE, CLASSES = (32, 32, 3), 10
# The first steps build kernels and grow the heap.
WARM_STEPS, TIMED_STEPS = 10, 20


def ours(recipe, split, precision):
    """With augmentation, dropout and Muon."""
    trainer = Trainer(recipe.changed(training={"precision": precision}), split)
    return (trainer._step(*batch) for batch in trainer._batches(0))


def brevitas(recipe, split, precision):
    """The same layers with Adam, and with no augmentation or dropout to slow them."""
    layers, binary = [], {"bias": False, "weight_quant": SignedBinaryWeightPerTensorConst}
    for unit in plan_units(recipe.network, SHAPE, CLASSES):
        outputs, inputs = unit.weight_shape[0], unit.weight_shape[-1]
        if unit.is_conv:
            layers.append(quantized.QuantConv2d(inputs, outputs, 3, padding=1, **binary))
            layers += [nn.MaxPool2d(2)] * (unit.pool == "max") + [nn.BatchNorm2d(outputs)]
        else:
            layers += [
                nn.Flatten(),
                quantized.QuantLinear(inputs, outputs, **binary),
                nn.BatchNorm1d(outputs),
            ]
        if unit.bits:
            layers.append(
                quantized.QuantReLU(bit_width=unit.bits, scaling_impl_type="const", scaling_init=2.5)
            )
    network = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    parts = (torch.tensor(part).split(recipe.training.batch_size) for part in (split.images, split.labels))
    for pixels, labels in zip(*parts, strict=True):
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            scores = network(pixels.permute(0, 3, 1, 2) / 128 - 1)
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores.float(), labels).backward()
        yield optimizer.step()


def images_a_second(steps, batch_size):
    ends = [time.process_time() for _ in steps]
    return batch_size / np.median(np.diff(ends[WARM_STEPS - 1 :]))


def report(name):
    torch.set_num_threads(1)
    recipe, rng = load_recipe(name), np.random.default_rng(0)
    batch_size = recipe.training.batch_size
    count = (WARM_STEPS + TIMED_STEPS) * batch_size
    images, labels = (
        rng.integers(256, size=(count, *SHAPE), dtype=np.uint8),
        rng.integers(CLASSES, size=count),
    )
    split = Split(images, labels, tuple(map(str, range(CLASSES))))
    floats = ["float32"] + ["bfloat16"] * has_fast_bfloat16(torch.device("cpu"))
    # int8 comes last, because it changes how the whole process allocates.
    runs = [*((brevitas, one) for one in floats), *((ours, one) for one in [*floats, "int8"])]
    rows = [
        [who.__name__, precision, round(images_a_second(who(recipe, split, precision), batch_size))]
        for who, precision in runs
    ]
    print(table(["layers", "precision", "images/s on one core"], rows))


if __name__ == "__main__":
    report(sys.argv[1])
