"""Draws a confusion matrix."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bitvgg_golden.files import atomic_write
from bitvgg_golden.wording import counted

from .evaluation import Evaluation

# With more classes than these, the names and then the counts would overlap.
MOST_NAMED, MOST_COUNTED = 100, 25
LONGEST_NAME = 24


def plot_confusion(evaluation: Evaluation, title: str, path: Path) -> None:
    counts = evaluation.confusion()
    # By each class's share, so that a rare class's errors show as plainly as a common one's.
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = float(np.clip(2.5 + 0.45 * len(counts), 5.5, 16))
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    picture = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(picture, shrink=0.7, label="% of the true class's images")
    if len(counts) <= MOST_NAMED:
        names = [_shortened(name) for name in evaluation.class_names]
        style: dict[str, Any] = {"parse_math": False, "fontsize": 10 if len(counts) <= MOST_COUNTED else 7}
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", **style)
        axes.set_yticks(range(len(names)), names, **style)
    if len(counts) <= MOST_COUNTED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 55 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=9)
    axes.set(xlabel="predicted class", ylabel="true class")
    images = counted(counts.sum(), "image")
    axes.set_title(f"{title}\n{evaluation.accuracy:.2f}% right on {images}", parse_math=False)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)


def _shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
