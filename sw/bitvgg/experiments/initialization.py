"""Activations by layer of an untrained sigmoid network, for three deviations of its float weights."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit

from .budget import Budget
from .sweep import Results, SweepReport, Trial, Values, Workbench

LAYERS = 5
WIDTH = 100
BINS = 40
DEVIATIONS = {"1": lambda inputs: 1.0, "0.01": lambda inputs: 0.01, "1/√n": lambda inputs: inputs**-0.5}
# An activation this close to 0 or 1 passes less than a fifth of the sigmoid's greatest gradient.
SATURATION_MARGIN = 0.05


def trials(budget: Budget) -> list[Trial]:
    return [Trial(activations, "mnist", budget.recipe(0), {"deviation": name}) for name in DEVIATIONS]


def activations(bench: Workbench) -> Values:
    random = np.random.default_rng(bench.recipe.training.seed)
    pixels = bench.inputs.train.images.reshape(len(bench.inputs.train), -1)
    signal = (pixels - pixels.mean()) / pixels.std()
    layers = []
    for _ in range(LAYERS):
        inputs = signal.shape[1]
        signal = expit(
            signal @ random.normal(0, DEVIATIONS[bench.options["deviation"]](inputs), (inputs, WIDTH))
        )
        layers.append(
            {
                "histogram": (np.histogram(signal, BINS, (0, 1))[0] / signal.size).tolist(),
                "deviation": float(signal.std()),
                "saturated": 100 * float((np.abs(signal - 0.5) > 0.5 - SATURATION_MARGIN).mean()),
            }
        )
    return {"layers": layers}


def report(results: Results) -> SweepReport:
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    grid = figure.subplots(len(results), LAYERS, sharex=True, sharey="row", squeeze=False)
    rows = []
    for (trial, values), row in zip(results, grid, strict=True):
        layers = values["layers"]
        for axes, layer in zip(row, layers, strict=True):
            axes.stairs(layer["histogram"], np.linspace(0, 1, BINS + 1), fill=True)
        row[0].set_ylabel(f"deviation {trial.options['deviation']}")
        deviations = " ".join(f"{layer['deviation']:.3f}" for layer in layers)
        rows.append(
            [
                trial.options["deviation"],
                deviations,
                " ".join(f"{layer['saturated']:.0f}" for layer in layers),
            ]
        )
    for number, axes in enumerate(grid[0], 1):
        axes.set_title(f"layer {number}")
    figure.supxlabel("activation")
    figure.supylabel("share of activations")
    return SweepReport(
        ["weight deviation", "activation deviation by layer", "saturated (%) by layer"], rows, figure
    )
