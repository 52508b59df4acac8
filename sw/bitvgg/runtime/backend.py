"""What every back end offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TypeVar

from bitvgg_golden import Model
from bitvgg_golden.model import Array

_Self = TypeVar("_Self", bound="Backend")


class Backend(ABC):
    """Runs `model` on uint8 images of shape (n, height, width, channels), for one thread at a time."""

    model: Model

    @abstractmethod
    def load(self, model: Model) -> None:
        """Replace the model."""

    @abstractmethod
    def predict(self, images: Array) -> Array:
        """The int32 scores, one row an image."""

    @abstractmethod
    def trace(self, images: Array) -> list[Array]:
        """Every layer's output, the scores last."""

    def close(self) -> None:  # noqa: B027
        """Release the hardware or the simulator."""

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
