"""What every back end offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bitvgg_golden import Model
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, is_integer
from bitvgg_golden.reference import one_or_all

from ..batches import exact_images
from ..tails import final_outputs

_Self = TypeVar("_Self", bound="Backend")


class Backend(ABC):
    """Runs `model` on uint8 images of shape (n, height, width, channels), for one thread at a time."""

    model: Model

    @abstractmethod
    def load(self, model: Model) -> None:
        """Replace the model."""

    @abstractmethod
    def predict(self, images: Array) -> Any:
        """The int32 scores or uint8 codes, one row an image; or a list of them, for several outputs.

        They are the engine's, ahead of any tail.
        """

    @abstractmethod
    def trace(self, images: Array) -> list[Array]:
        """Every layer's output, in the model's order."""

    def input_buffer(self, count: int = 1) -> Array:
        """Black images to fill. Given this very array, hardware runs it where it lies, with no copy."""
        require(is_integer(count) and count > 0, f"an input buffer holds 1 image or more, not {count!r}")
        return self._allocate_images(int(count))

    def _allocate_images(self, count: int) -> Array:
        return np.zeros((count, *self.model.input_shape), np.uint8)

    def run(
        self, batch: Array, *, per_call: int | None = None, progress: Callable[[int], object] | None = None
    ) -> Any:
        """The source network's output, or a list of several, for raw pixels or for its own input.

        The engine takes `per_call` inputs at a time, and `progress` hears how many each call has finished.
        The host applies the model's tail, if it has one.
        """
        model = self.model
        exact, images = exact_images(model, batch)
        step, parts = per_call or max(len(images), 1), []
        if exact is not model:
            self.load(exact)
        try:
            for start in range(0, max(len(images), 1), step):
                parts.append(final_outputs(model, self.predict(images[start : start + step])))
                if progress:
                    progress(len(parts[-1][0]))
        finally:
            if exact is not model:
                self.load(model)
        return one_or_all([np.concatenate(values) for values in zip(*parts, strict=True)])

    def close(self) -> None:  # noqa: B027
        """Release the hardware or the simulator."""

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
