"""Training and test error under each regulariser."""

from __future__ import annotations

from typing import Any

import numpy as np

from bitvgg_golden.errors import require

from .budget import DATA_SETS, Budget
from .measures import errors
from .summary import Gain, gain, gather, panels, plot_means, with_spread
from .sweep import Results, SweepReport, Trial

KINDS = ("none", "standard", "cfar")
FULL_KINDS = ("none", "standard", "dropconnect", "median", "cfar")
# Stronger than the shipped models use: without augmentation, dropout is the only regulariser here.
DROPOUT = {"keep": 0.8, "dense_keep": 0.7}
# What the standard budget chooses from.
KEPT_SHARES = (0.9, 0.7)
PAPERS_GAIN = 2


def trials(budget: Budget) -> list[Trial]:
    return [
        Trial(errors, data_set, budget.with_dropout(seed, data_set, {**shares, "kind": kind}))
        for data_set in DATA_SETS
        for kind in (FULL_KINDS if budget.name == "full" else KINDS)
        for shares in (kept_shares(budget) if kind != "none" else [DROPOUT])
        for seed in range(budget.seeds)
    ]


def kept_shares(budget: Budget) -> list[dict[str, Any]]:
    return (
        [{"keep": one, "dense_keep": one} for one in KEPT_SHARES] if budget.name == "standard" else [DROPOUT]
    )


def report(results: Results) -> SweepReport:
    chosen = _with_best_shares(results)
    training, test = (gather(chosen, name, _contender) for name in ("training_error", "test_error"))
    keeps = {_contender(trial): trial.recipe.dropout.keep for trial, _ in chosen}
    data_sets = list(dict.fromkeys(data_set for data_set, _ in test))
    figure, row = panels(len(data_sets))
    for axes, data_set in zip(row, data_sets, strict=True):
        plot_means(axes, {kind: values for (name, kind), values in test.items() if name == data_set}, "o")
        axes.set(title=data_set, ylabel="test error (%)", xmargin=0.1)
        axes.tick_params("x", labelrotation=20)
    rows = []
    for (data_set, kind), seeds in test.items():
        over_none, over_dropout = (gain(seeds, test[data_set, baseline]) for baseline in KINDS[:2])
        rows.append(
            [
                data_set,
                kind,
                "1" if kind == "none" else f"{keeps[data_set, kind]:g}",
                with_spread(training[data_set, kind]),
                with_spread(seeds),
                "" if kind == "none" else str(over_none),
                "" if kind in KINDS[:2] else str(over_dropout),
                verdict(over_dropout) if kind == "cfar" else "",
            ]
        )
    header = ["data set", "regulariser", "kept share", "training error (%)", "test error (%)"]
    return SweepReport([*header, "gain over none", "gain over dropout", "the paper's 2 points"], rows, figure)


def verdict(over_dropout: Gain) -> str:
    if over_dropout.high < PAPERS_GAIN:
        return "ruled out"
    return "supported" if over_dropout.low > 0 else "undecided"


def _contender(trial: Trial) -> tuple[str, str]:
    return trial.data_set, trial.recipe.dropout.kind


def _with_best_shares(results: Results) -> Results:
    """For each data set and regulariser, the trials of the kept share with the least validation error."""

    def entry(trial: Trial) -> tuple[tuple[str, str], float]:
        return _contender(trial), trial.recipe.dropout.keep

    if len({entry(trial) for trial, _ in results}) == len({_contender(trial) for trial, _ in results}):
        return results
    validated = all("validation_error" in values for _, values in results)
    require(validated, "no images are left to choose the kept shares on; raise --limit")
    validation = gather(results, "validation_error", entry)
    best: dict[tuple[str, str], float] = {}
    for contender, keep in sorted(validation, key=lambda key: float(np.mean(validation[key]))):
        best.setdefault(contender, keep)
    return [(trial, values) for trial, values in results if entry(trial) in best.items()]
