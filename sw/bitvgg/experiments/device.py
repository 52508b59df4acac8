"""Error on a back end, and through a simulated camera, against error in PyTorch."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import gaussian_filter, shift

from bitvgg_golden.maps import Array

from ..backends import open_backend
from ..training.export import export
from ..training.run import golden_classes
from .budget import DATA_SETS, Budget
from .summary import panels
from .sweep import Results, SweepReport, Trial, Values, Workbench

REDUCED_BACKEND_IMAGES = 100
BLUR_PIXELS = 0.5
MISALIGNMENT_PIXELS = 0.5
EXPOSURE_RANGE = (0.8, 1.2)
NOISE_GREY_LEVELS = 4.0
_SERIES = {"torch_error": "PyTorch", "golden_error": "golden", "camera_error": "golden, simulated camera"}


def trials(budget: Budget) -> list[Trial]:
    options = {
        "backend": budget.backend,
        "images": REDUCED_BACKEND_IMAGES if budget.name == "reduced" else None,
    }
    return [
        Trial(deployed, data_set, budget.recipe(0, limit=4_000, epochs=3), options) for data_set in DATA_SETS
    ]


def deployed(bench: Workbench) -> Values:
    trainer, test = bench.trained(), bench.inputs.test
    model = export(trainer.network, test).model
    by_torch = trainer.classes(test.images)
    sample = test.select(slice(bench.options["images"]))
    with open_backend(bench.options["backend"], model) as backend:
        by_backend = backend.predict(sample.images).argmax(axis=1)
    return {
        "torch_error": 100 - test.accuracy(by_torch),
        "golden_error": 100 - test.accuracy(golden_classes(model, test.images)),
        "camera_error": 100 - test.accuracy(golden_classes(model, photographed(test.images))),
        "backend_images": len(sample),
        "backend_disagreements": int((by_backend != by_torch[: len(sample)]).sum()),
    }


def photographed(images: Array) -> Array:
    """`images` as a camera might see them on a screen: misaligned, blurred, unevenly exposed and noisy."""
    random = np.random.default_rng(0)
    seen = np.empty_like(images)
    for index, image in enumerate(images):
        offset = (*random.uniform(-MISALIGNMENT_PIXELS, MISALIGNMENT_PIXELS, 2), 0)
        light = shift(image * random.uniform(*EXPOSURE_RANGE), offset, order=1, mode="nearest")
        light = gaussian_filter(light, (BLUR_PIXELS, BLUR_PIXELS, 0))
        seen[index] = np.rint(random.normal(light, NOISE_GREY_LEVELS)).clip(0, 255)
    return seen


def report(results: Results) -> SweepReport:
    figure, (axes,) = panels(1)
    places = np.arange(len(results))
    for offset, (name, label) in enumerate(_SERIES.items(), -1):
        bars = axes.bar(places + 0.28 * offset, [values[name] for _, values in results], 0.26, label=label)
        axes.bar_label(bars, fmt="%.1f")
    axes.set_xticks(places, [trial.data_set for trial, _ in results])
    axes.set(ylabel="test error (%)", ymargin=0.1)
    axes.legend()
    rows = [
        [
            trial.data_set,
            *(f"{values[name]:.2f}" for name in _SERIES),
            f"{values['backend_disagreements']} of {values['backend_images']:,}",
        ]
        for trial, values in results
    ]
    backend = results[0][0].options["backend"]
    return SweepReport(
        ["data set", *(f"{label} (%)" for label in _SERIES.values()), f"{backend} unlike PyTorch"],
        rows,
        figure,
    )
