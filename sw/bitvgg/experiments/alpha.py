"""Test error against the false-alarm rate α."""

from __future__ import annotations

from ..training.recipe import Dropout
from .budget import DATA_SETS, Budget
from .measures import errors
from .regularizers import kept_shares
from .summary import gain, gather, panels, plot_means, with_spread
from .sweep import Results, SweepReport, Trial

ALPHAS = (0.0, 0.003, 0.03, 0.1, 0.4)
FULL_ALPHAS = (0.0, 0.003, 0.01, 0.03, 0.06, 0.1, 0.12, 0.2, 0.4, 0.6)
PAPERS_BEST = (0.03, 0.12)


def trials(budget: Budget) -> list[Trial]:
    """With the least kept share, where α has most to change. At 0 they are the trials of standard dropout."""
    full, shares = budget.name == "full", kept_shares(budget)[-1]
    kinds = [
        {"alpha": alpha} if alpha else {"kind": "standard"} for alpha in (FULL_ALPHAS if full else ALPHAS)
    ]
    return [
        Trial(errors, data_set, budget.with_dropout(seed, data_set, {**shares, **kind}))
        for data_set in (DATA_SETS if full else DATA_SETS[:1])
        for kind in kinds
        for seed in range(budget.seeds)
    ]


def report(results: Results) -> SweepReport:
    test = gather(results, "test_error", lambda trial: (trial.data_set, _alpha(trial.recipe.dropout)))
    data_sets = list(dict.fromkeys(data_set for data_set, _ in test))
    figure, row = panels(len(data_sets))
    for axes, data_set in zip(row, data_sets, strict=True):
        axes.axvspan(*PAPERS_BEST, color="tab:green", alpha=0.15, label="best in the paper")
        plot_means(axes, {alpha: values for (name, alpha), values in test.items() if name == data_set})
        axes.set_xscale("symlog", linthresh=ALPHAS[1], linscale=0.5)
        axes.set_xticks(ALPHAS, [f"{alpha:g}" for alpha in ALPHAS])
        axes.set(title=data_set, xlabel="α", ylabel="test error (%)", xlim=(-0.001, 1))
        axes.legend()
    rows = [
        [data_set, f"{alpha:g}", with_spread(values), str(gain(values, test[data_set, 0])) if alpha else ""]
        for (data_set, alpha), values in test.items()
    ]
    return SweepReport(["data set", "α", "test error (%)", "gain over α = 0"], rows, figure)


def _alpha(dropout: Dropout) -> float:
    return dropout.alpha if dropout.kind == "cfar" else 0
