"""Drift and saturation of the quantizers' inputs during training, under each normalisation."""

from __future__ import annotations

import copy
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from bitvgg_golden.maps import Array

from ..training.network import VGG
from ..training.normalizer import FOLLOWING_SHARE
from ..training.recipe import NormalizationKind
from ..training.trainer import Trainer
from .budget import Budget
from .summary import gather, panels, with_spread
from .sweep import Results, SweepReport, Trial, Values, Workbench

PROBE_IMAGES = 200


def trials(budget: Budget) -> list[Trial]:
    return [
        Trial(
            drift,
            "cifar10",
            budget.recipe(
                seed,
                "small",
                limit=1_000,
                epochs=6,
                network={"normalization": kind},
                dropout={"kind": "none"},
            ),
            # Stored trials without this option are of a quantizer that did not follow its input.
            {"following_share": FOLLOWING_SHARE} if kind == "adaptive" else {},
        )
        for kind in get_args(NormalizationKind)
        for seed in range(budget.seeds)
    ]


def drift(bench: Workbench) -> Values:
    """By layer, over all epochs: how far a channel's mean moves, and the share of saturated nodes."""
    trainer = Trainer(bench.recipe, bench.inputs.train)
    network = trainer.network
    assert isinstance(network, VGG)
    pixels = trainer.images[:PROBE_IMAGES].to(trainer.device)
    means, _ = _probe(network, pixels)
    moves, saturations = [], []
    with trainer.progress_bar(leave=False) as progress:
        while not trainer.finished:
            trainer.run_epoch(progress.update)
            before, (means, saturated) = means, _probe(network, pixels)
            moves.append([np.abs(new - old).mean() for new, old in zip(means, before, strict=True)])
            saturations.append(saturated)
    return {
        "drift": np.mean(moves, axis=0).tolist(),
        "saturated": np.mean(saturations, axis=0).tolist(),
        "loss": [epoch.loss for epoch in trainer.history],
        "test_error": 100 - trainer.accuracy(bench.inputs.test),
    }


@torch.no_grad()
def _probe(network: VGG, pixels: Tensor) -> tuple[list[Array], list[float]]:
    """Each hidden layer's channel means, in units of the quantizer's range, and its saturated percentage."""
    network = copy.deepcopy(network).train()  # An adaptive quantizer would follow the probe.
    codes, means, saturated = network.centred(pixels), [], []
    for layer in network.layers:
        if layer.quantizer is not None:
            levels = layer.levels(codes)
            low, high = layer.quantizer.gradient_range
            means.append((levels.movedim(1, 0).flatten(1).mean(1) / (high - low)).cpu().numpy())
            saturated.append(100 * ((levels <= low) | (levels >= high)).float().mean().item())
            codes = layer.codes(levels)
    return means, saturated


def report(results: Results) -> SweepReport:
    drifts, saturated, losses, test = (
        gather(results, name, lambda trial: trial.recipe.network.normalization)
        for name in ("drift", "saturated", "loss", "test_error")
    )
    figure, row = panels(3)
    labels = [
        ("layer", "drift an epoch (quantizer ranges)"),
        ("layer", "saturated (%)"),
        ("epoch", "training loss"),
    ]
    for axes, series, (across, up) in zip(row, (drifts, saturated, losses), labels, strict=True):
        for kind, seeds in series.items():
            axes.plot(range(1, len(seeds[0]) + 1), np.mean(seeds, axis=0), ".-", label=kind)
        axes.set(xlabel=across, ylabel=up)
        axes.locator_params("x", integer=True)
    row[0].set_yscale("log")
    row[2].legend()
    rows = [
        [
            kind,
            f"{np.mean(drifts[kind]):.3f}",
            f"{np.mean(saturated[kind]):.0f}",
            f"{np.mean(losses[kind], axis=0)[-1]:.2f}",
            with_spread(test[kind]),
        ]
        for kind in test
    ]
    return SweepReport(
        ["normalisation", "drift", "saturated (%)", "final loss", "test error (%)"], rows, figure
    )
