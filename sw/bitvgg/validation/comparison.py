"""Compares a back end with test vectors: every layer of a traced run, and the outputs of an untraced one."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bitvgg_golden import Vectors
from bitvgg_golden.maps import Array, Shape

from ..backends import Backend
from ..backends.accelerator import Accelerator
from ..outputs import listed
from ..progress import progress_bar
from ..runtime.driver import Profile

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
    """`by_position` (y, x) and `by_channel` count the mismatches over all images."""

    name: str
    shape: Shape
    values: int = 0
    mismatches: int = 0
    first: Mismatch | None = None
    by_position: Array = field(init=False)
    by_channel: Array = field(init=False)

    def __post_init__(self) -> None:
        self.by_position = np.zeros(self.shape[:-1], np.int64)
        self.by_channel = np.zeros(self.shape[-1], np.int64)


@dataclass
class Report:
    """`profile` is for the first image alone, with the resident weights loaded; the golden model has none."""

    layers: list[Comparison]
    untraced: list[Comparison]
    images: int
    rounds: int = 0
    seconds: float = 0.0
    profile: Profile | None = None

    @property
    def rows(self) -> list[tuple[str, Comparison, int | None]]:
        """Each comparison, with its name in a table and its layer's cycles."""
        cycles = self.profile.layer_cycles if self.profile else [None] * len(self.layers)
        several = len(self.untraced) > 1
        return [
            *((layer.name, layer, count) for layer, count in zip(self.layers, cycles, strict=True)),
            *(
                (f"untraced {output.name}" if several else "untraced", output, None)
                for output in self.untraced
            ),
        ]

    @property
    def untraced_mismatches(self) -> int:
        return sum(output.mismatches for output in self.untraced)

    @property
    def mismatches(self) -> int:
        return sum(layer.mismatches for layer in self.layers) + self.untraced_mismatches

    @property
    def first_mismatch(self) -> Mismatch | None:
        """In the earliest layer that differs on any image: later layers only inherit its error."""
        return next((layer.first for layer in (*self.layers, *self.untraced) if layer.first), None)


def validate(
    backend: Backend,
    vectors: Vectors,
    soak_seconds: float = 0,
    on_start: Callable[[Report], object] | None = None,
) -> Report:
    """With `soak_seconds`, repeat the vectors for that long, or until a round finds a mismatch.

    `on_start` gets the report that is being filled, so that what it has found outlives a failure.
    """
    model = backend.model
    vectors.check_made_for(model)
    layers = [
        Comparison(name, shape) for name, shape in zip(model.layer_names, model.shapes[1:], strict=True)
    ]
    outputs = [output.source - 1 for output in model.results]
    untraced = [Comparison(layers[index].name, layers[index].shape) for index in outputs]
    report = Report(layers, untraced, len(vectors.images))
    if on_start:
        on_start(report)
    started = time.monotonic()
    total = None if soak_seconds else report.images
    with progress_bar(total=total, desc="validate", unit="image", leave=False) as progress:
        while not report.rounds or (report.seconds < soak_seconds and not report.mismatches):
            for first in range(0, report.images, IMAGES_PER_CALL):
                chosen = slice(first, first + IMAGES_PER_CALL)
                images = vectors.images[chosen]
                for layer, expected, actual in zip(
                    layers, vectors.outputs, backend.trace(images), strict=True
                ):
                    _compare(layer, expected[chosen], actual, first, traced=True)
                for output, index, actual in zip(
                    untraced, outputs, listed(backend.predict(images)), strict=True
                ):
                    _compare(output, vectors.outputs[index][chosen], actual, first, traced=False)
                progress.update(len(images))
            report.rounds += 1
            report.seconds = time.monotonic() - started
    if isinstance(backend, Accelerator):
        report.profile = backend.profile(vectors.images[0])
    return report


def _compare(into: Comparison, expected: Array, actual: Array, first_image: int, traced: bool) -> None:
    if expected.shape != actual.shape:
        raise ValueError(f"{into.name}: the back end gave shape {actual.shape}, not {expected.shape}")
    differs = expected != actual
    into.values += differs.size
    if not differs.any():
        return
    into.mismatches += int(np.count_nonzero(differs))
    into.by_position += differs.sum(axis=(0, -1))
    into.by_channel += differs.reshape(-1, differs.shape[-1]).sum(axis=0)
    if into.first is None:
        index = np.unravel_index(differs.argmax(), differs.shape)
        image, *position, channel = map(int, index)
        values = int(expected[index]), int(actual[index])
        into.first = Mismatch(first_image + image, into.name, tuple(position), channel, *values, traced)
