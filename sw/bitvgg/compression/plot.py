"""Accuracy against cycles."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ..training.curves import save_figure

PLOT_FILE = "cycles.png"
# Cycles, and a percentage.
Point = tuple[int, float]


def save_plot(folder: Path, budget: int, original: Point, rounded: Sequence[Point], result: Point) -> None:
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    if rounded:
        axes.plot(*zip(*sorted([*rounded, original]), strict=True), ".-", label="rounded, not fine-tuned")
    axes.plot(*original, "s", color="C1", label=f"original, {original[1]:.1f}%")
    axes.plot(*result, "*", color="C2", markersize=14, label=f"result, {result[1]:.1f}%")
    axes.axvline(budget, color="grey", linestyle=":", label="budget")
    axes.set(xlabel="predicted cycles", ylabel="validation accuracy (%)")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    axes.legend()
    save_figure(figure, folder / PLOT_FILE)
