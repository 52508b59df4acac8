"""A run's progress by epoch, as a picture and as numbers."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bitvgg_golden.files import atomic_write

from .loop import Epoch

VERSION = 1
CURVES_FILES = NUMBERS_FILE, PLOT_FILE = "curves.json", "curves.png"


def save_curves(folder: Path, history: Sequence[Epoch], validation: str = "validation") -> None:
    with atomic_write(folder / NUMBERS_FILE) as file:
        file.write(json.dumps({"version": VERSION, "epochs": list(map(asdict, history))}, indent=1).encode())
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    loss, accuracy = figure.subplots(1, 2)
    numbers = range(1, len(history) + 1)
    loss.plot(numbers, [epoch.loss for epoch in history], ".-")
    training = [epoch.training_accuracy for epoch in history]
    accuracy.plot(numbers, training, ".-", label="training, with dropout and augmentation")
    if history[-1].validation_accuracy is not None:
        accuracy.plot(numbers, [epoch.validation_accuracy for epoch in history], ".-", label=validation)
    accuracy.legend()
    for axes, label in ((loss, "training loss"), (accuracy, "accuracy (%)")):
        axes.set(xlabel="epoch", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
    save_figure(figure, folder / PLOT_FILE)


def save_figure(figure: Figure, path: Path) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=100)
