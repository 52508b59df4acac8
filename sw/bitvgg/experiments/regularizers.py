"""Training and test error under each regulariser."""

from __future__ import annotations

from .budget import DATA_SETS, Budget
from .measures import errors
from .summary import gather, panels, plot_means, with_spread
from .sweep import Report, Results, Trial

KINDS = ("none", "standard", "cfar")
FULL_KINDS = ("none", "standard", "dropconnect", "median", "cfar")
# Stronger than the shipped models use: without augmentation, dropout is the only regulariser here.
DROPOUT = {"keep": 0.8, "dense_keep": 0.7}


def trials(budget: Budget) -> list[Trial]:
    return [
        Trial(errors, data_set, budget.recipe(seed, dropout={**DROPOUT, "kind": kind}))
        for data_set in DATA_SETS
        for kind in (FULL_KINDS if budget.full else KINDS)
        for seed in range(budget.seeds)
    ]


def report(results: Results) -> Report:
    training, test = (
        gather(results, name, lambda trial: (trial.data_set, trial.recipe.dropout.kind))
        for name in ("training_error", "test_error")
    )
    figure, row = panels(len(DATA_SETS))
    for axes, data_set in zip(row, DATA_SETS, strict=True):
        plot_means(axes, {kind: values for (name, kind), values in test.items() if name == data_set}, "o")
        axes.set(title=data_set, ylabel="test error (%)", xmargin=0.1)
        axes.tick_params("x", labelrotation=20)
    rows = [[*key, with_spread(training[key]), with_spread(test[key])] for key in test]
    return Report(["data set", "regulariser", "training error (%)", "test error (%)"], rows, figure)
