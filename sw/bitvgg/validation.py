"""Compares a back end with test vectors: every layer of a traced run, and the scores of an untraced one."""

import time
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from bitvgg_golden import Vectors
from bitvgg_golden.model import Array, Shape

from .runtime.accelerator import Accelerator, Profile
from .runtime.backend import Backend

# More than one, so that moving from image to image is exercised too.
IMAGES_PER_CALL = 4


@dataclass(frozen=True)
class Mismatch:
    """`position` is (y, x), and empty in a fully connected layer."""

    image: int
    layer: str
    position: tuple[int, ...]
    channel: int
    expected: int
    actual: int
    traced: bool

    def __str__(self) -> str:
        where = "y {}, x {}, ".format(*self.position) if self.position else ""
        run = "" if self.traced else " of the untraced run"
        return (
            f"image {self.image}, layer {self.layer}{run}, {where}channel {self.channel}:"
            f" expected {self.expected}, got {self.actual}"
        )


@dataclass
class Comparison:
    name: str
    shape: Shape
    values: int = 0
    mismatches: int = 0
    first: Mismatch | None = None


@dataclass
class Report:
    """`profile` is for the first image alone, with the resident weights loaded; the golden model has none."""

    layers: list[Comparison]
    untraced: Comparison
    images: int
    rounds: int = 0
    seconds: float = 0.0
    profile: Profile | None = None

    @property
    def mismatches(self) -> int:
        return sum(comparison.mismatches for comparison in (*self.layers, self.untraced))

    @property
    def first_mismatch(self) -> Mismatch | None:
        """In the earliest layer that differs on any image: later layers only inherit its error."""
        return next(
            (comparison.first for comparison in (*self.layers, self.untraced) if comparison.first), None
        )


def validate(backend: Backend, vectors: Vectors, soak_seconds: float = 0) -> Report:
    """With `soak_seconds`, repeat the vectors for that long, or until a round finds a mismatch."""
    model = backend.model
    vectors.check_made_for(model)
    layers = [
        Comparison(name, shape) for name, shape in zip(model.layer_names, model.shapes[1:], strict=True)
    ]
    report = Report(layers, Comparison(layers[-1].name, layers[-1].shape), len(vectors.images))
    started = time.monotonic()
    total = None if soak_seconds else report.images
    with tqdm(total=total, desc="validate", unit="image", leave=False, disable=None) as progress:
        while not report.rounds or (report.seconds < soak_seconds and not report.mismatches):
            for first in range(0, report.images, IMAGES_PER_CALL):
                chosen = slice(first, first + IMAGES_PER_CALL)
                images = vectors.images[chosen]
                for layer, expected, actual in zip(
                    layers, vectors.outputs, backend.trace(images), strict=True
                ):
                    _compare(layer, expected[chosen], actual, first, traced=True)
                _compare(
                    report.untraced, vectors.outputs[-1][chosen], backend.predict(images), first, traced=False
                )
                progress.update(len(images))
            report.rounds += 1
            report.seconds = time.monotonic() - started
    if isinstance(backend, Accelerator):
        report.profile = backend.profile(vectors.images[0])
    return report


def _compare(into: Comparison, expected: Array, actual: Array, first_image: int, traced: bool) -> None:
    assert expected.shape == actual.shape, "broadcasting must not hide a wrong shape"
    differs = expected != actual
    into.values += differs.size
    into.mismatches += int(np.count_nonzero(differs))
    if into.first is None and differs.any():
        index = np.unravel_index(differs.argmax(), differs.shape)
        image, *position, channel = map(int, index)
        values = int(expected[index]), int(actual[index])
        into.first = Mismatch(first_image + image, into.name, tuple(position), channel, *values, traced)
