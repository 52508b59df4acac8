"""Parameters and speed of VGG16 in float, and of binarized networks of its shape, on 32×32 pictures."""

from __future__ import annotations

import time
import timeit

import numpy as np
import torch

from ..training.network import VGG
from ..training.recipe import load_recipe
from .budget import Budget
from .measures import predicted_cycles
from .summary import panels
from .sweep import Results, SweepReport, Trial, Values, Workbench

VGG16 = {"groups": [[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3], "dense": [4096, 4096]}
PRESETS = ("half", "cifar10", "small")
CLOCK_MHZ = 100
TIMING_REPEATS = 20


def trials(budget: Budget) -> list[Trial]:
    networks = {
        "VGG16, float": {**VGG16, "weights": "float"},
        "VGG16, binary, fc 1024": {**VGG16, "dense": [1024, 1024]},
        **{name: load_recipe(name).network.model_dump() for name in PRESETS},
    }
    return [
        Trial(footprint, "cifar10", budget.recipe(0, network=network), {"name": name})
        for name, network in networks.items()
    ]


@torch.no_grad()
def footprint(bench: Workbench) -> Values:
    """Nothing here depends on the weights' values, so the network stays untrained."""
    recipe, test = bench.recipe, bench.inputs.test
    binary, shape, classes = recipe.network.weights == "binary", test.images.shape[1:], test.class_names
    floats = VGG(
        recipe.changed(network={"weights": "float"}).network, recipe.dropout, shape, len(classes)
    ).eval()
    image = torch.tensor(test.images[:1])
    seconds = min(
        timeit.repeat(lambda: floats(image), timer=time.process_time, number=1, repeat=TIMING_REPEATS)
    )
    weights = sum(weight.numel() for weight in floats.weights)
    return {
        "weights": weights,
        "bytes": weights // 8 if binary else weights * 4,
        "cpu_us": seconds * 1e6,
    }


def report(results: Results) -> SweepReport:
    names = [trial.options["name"] for trial, _ in results]
    sizes = [values for _, values in results]
    engine = [
        round(predicted_cycles(trial) / CLOCK_MHZ) if trial.recipe.network.weights == "binary" else None
        for trial, _ in results
    ]
    figure, (left, right) = panels(2)
    left.plot([size["bytes"] / 1e6 for size in sizes], names, "o")
    left.set(xscale="log", xlabel="weights (MB)")
    right.plot([size["cpu_us"] for size in sizes], names, "o", label="float32 on this CPU")
    right.plot(np.array(engine, float), names, "s", label="engine, predicted")
    right.set(xscale="log", xlabel="one image (µs)")
    right.tick_params(labelleft=False)
    right.legend()
    for axes in (left, right):
        axes.invert_yaxis()
    rows = [
        [
            name,
            size["weights"],
            f"{100 * size['weights'] / sizes[0]['weights']:.1f}",
            f"{size['bytes'] / 1e6:.2f}",
            round(size["cpu_us"]),
            microseconds or "-",
        ]
        for name, size, microseconds in zip(names, sizes, engine, strict=True)
    ]
    header = ["network", "weights", "of VGG16 (%)", "MB", "float32 CPU (µs)", "engine, predicted (µs)"]
    return SweepReport(header, rows, figure)
