"""Labelled images in memory."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitvgg_golden import BitvggError

DIGIT_NAMES = tuple("0123456789")


@dataclass(frozen=True, eq=False)
class Split:
    """One part of a data set, in file order.

    Attributes:
        images: Pixels, (N, height, width, channels); colour is RGB.
        labels: For each image, an index into `class_names`.
        preprocessing: What has already been done to the images. Training stores it in the
            model, so that new pictures get the same treatment.
        validation: A held-out part that the data set itself provides for its training split.
        is_numbered: The data set gives each class only its number, which stands for its name.
    """

    images: NDArray[np.uint8]
    labels: NDArray[np.int64]
    class_names: tuple[str, ...]
    preprocessing: dict[str, Any] = field(default_factory=dict)
    validation: Split | None = None
    is_numbered: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, which: slice | NDArray[Any]) -> Split:
        """The images that a slice, a mask or an array of indices picks."""
        return replace(self, images=self.images[which], labels=self.labels[which])

    def accuracy(self, classes: NDArray[Any]) -> float:
        """The percentage of images whose label is the one in `classes`."""
        return 100 * int((classes == self.labels).sum()) / len(self)

    def digest(self) -> str:
        """The SHA-256 of the pixels and labels."""
        digest = hashlib.sha256(np.ascontiguousarray(self.images).data)
        digest.update(self.labels.tobytes())
        return digest.hexdigest()

    def subset(self, count: int) -> Split:
        """At most `count` images: the first of each class, in the classes' proportions."""
        position = np.zeros(len(self))
        for label in np.unique(self.labels):
            members = np.flatnonzero(self.labels == label)
            position[members] = np.arange(len(members)) / len(members)
        return self.select(np.sort(np.argsort(position, kind="stable")[:count]))

    def hold_out(self, share: float) -> tuple[Split, Split]:
        """Split off the last `share` of each class.

        Neighbours in a file are often near copies, such as the digits of one house number, so
        a random choice would put copies on both sides.
        """
        held = np.zeros(len(self), bool)
        for label in np.unique(self.labels):
            members = np.flatnonzero(self.labels == label)
            held[members[len(members) - int(share * len(members)) :]] = True
        return self.select(~held), self.select(held)


def checked_labels(labels: NDArray[Any], classes: int, source: object) -> NDArray[np.int64]:
    """`labels` as int64, or an error that names `source`."""
    if not labels.size:
        raise BitvggError(f"{source} holds no images")
    if not np.isin(labels, np.arange(classes)).all():
        raise BitvggError(f"{source} is damaged: it has labels beyond its {classes} classes")
    return labels.astype(np.int64)
