"""Float against binary weights as a fully connected network on MNIST deepens."""

from __future__ import annotations

import numpy as np

from .budget import Budget
from .measures import errors
from .summary import gather, panels, plot_means, with_spread
from .sweep import Results, SweepReport, Trial

HIDDEN_LAYERS = (1, 2, 4, 8)
WIDTH = 128


def trials(budget: Budget) -> list[Trial]:
    networks = [
        {"groups": [], "dense": [WIDTH] * depth, "weights": weights}
        for depth in HIDDEN_LAYERS
        for weights in ("float", "binary")
    ]
    return [
        Trial(
            errors,
            "mnist",
            budget.recipe(seed, limit=5_000, epochs=4, network=network, dropout={"kind": "none"}),
        )
        for network in networks
        for seed in range(budget.seeds)
    ]


def report(results: Results) -> SweepReport:
    test = gather(
        results, "test_error", lambda trial: (trial.recipe.network.weights, len(trial.recipe.network.dense))
    )
    figure, (axes,) = panels(1)
    for weights in ("float", "binary"):
        points = {depth: values for (kind, depth), values in test.items() if kind == weights}
        plot_means(axes, points, label=f"{weights} weights")
    axes.set(xlabel="hidden layers", ylabel="test error (%)", xticks=HIDDEN_LAYERS)
    axes.legend()
    rows = []
    for depth in HIDDEN_LAYERS:
        floats, binary = test["float", depth], test["binary", depth]
        rows.append(
            [depth, with_spread(floats), with_spread(binary), f"{np.mean(binary) - np.mean(floats):.1f}"]
        )
    return SweepReport(["hidden layers", "float error (%)", "binary error (%)", "gap"], rows, figure)
