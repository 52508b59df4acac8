"""Accuracy and cycles of one network at each width of activation."""

from __future__ import annotations

from typing import get_args

from ..training.export import export
from ..training.recipe import Bits
from ..training.run import golden_classes
from .budget import Budget
from .measures import predicted_cycles
from .summary import gather, panels, plot_means, with_spread
from .sweep import Results, SweepReport, Trial, Values, Workbench


def trials(budget: Budget) -> list[Trial]:
    return [
        Trial(
            exported, "cifar10", budget.recipe(seed, "small", limit=4_000, epochs=3, network={"bits": bits})
        )
        for bits in get_args(Bits)
        for seed in range(budget.seeds)
    ]


def exported(bench: Workbench) -> Values:
    test = bench.inputs.test
    folded = export(bench.trained().network, test)
    return {
        "accuracy": test.accuracy(golden_classes(folded.model, test.images)),
        "differing": folded.differing,
    }


def report(results: Results) -> SweepReport:
    accuracy, differing = (
        gather(results, name, lambda trial: str(trial.recipe.network.bits))
        for name in ("accuracy", "differing")
    )
    cycles = {str(trial.recipe.network.bits): predicted_cycles(trial) for trial, _ in results}
    figure, (left, right) = panels(2)
    plot_means(left, accuracy)
    left.set(xlabel="activation bits", ylabel="golden accuracy (%)")
    right.bar(list(cycles), list(cycles.values()))
    right.set(xlabel="activation bits", ylabel="predicted cycles")
    rows = [[int(bits), with_spread(accuracy[bits]), cycles[bits], max(differing[bits])] for bits in accuracy]
    return SweepReport(
        ["bits", "golden accuracy (%)", "predicted cycles", "codes unlike float64"], rows, figure
    )
