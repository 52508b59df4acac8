"""A back end's accuracy on labelled images, in all and class by class."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bitvgg_golden.maps import Array

from ..backends import Backend
from ..data import Split
from ..outputs import class_scores
from ..progress import progress_bar


@dataclass(frozen=True)
class ClassResult:
    """`accuracy` is the percentage right of the class's images, and `precision` of those given its name.

    Each is None where there are no such images.
    """

    name: str
    images: int
    right: int
    accuracy: float | None
    precision: float | None
    most_mistaken_for: str | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    split: Split
    scores: Array
    seconds: float

    @property
    def class_names(self) -> Sequence[str]:
        return self.split.class_names

    @property
    def predictions(self) -> Array:
        return self.scores.argmax(axis=1)

    @property
    def accuracy(self) -> float:
        return self.split.accuracy(self.predictions)

    def labels_right(self, probabilities: Array) -> float:
        """Of independent labels: the percentage of images on which their own holds, and no other does."""
        wanted = self.split.labels[:, None] == np.arange(len(self.class_names))
        return 100 * float(((probabilities > 0.5) == wanted).all(axis=1).mean())

    def classes(self) -> list[ClassResult]:
        predictions, results = self.predictions, []
        named = np.bincount(predictions, minlength=len(self.class_names))
        for label, name in enumerate(self.class_names):
            given = predictions[self.split.labels == label]
            wrong = given[given != label]
            right = len(given) - len(wrong)
            accuracy, precision = (100 * right / int(of) if of else None for of in (len(given), named[label]))
            rival = self.class_names[int(np.bincount(wrong).argmax())] if len(wrong) else None
            results.append(ClassResult(name, len(given), right, accuracy, precision, rival))
        return results

    def confusion(self) -> Array:
        """Counts of images: a row for each true class, and a column for each predicted one."""
        counts = np.zeros((len(self.class_names),) * 2, np.int64)
        np.add.at(counts, (self.split.labels, self.predictions), 1)
        return counts


def evaluate(backend: Backend, split: Split, images_per_call: int) -> Evaluation:
    """`split` is labelled by the model's class numbers, as `load_for_model` gives it."""
    scores = np.empty((len(split), len(split.class_names)), np.int32)
    with progress_bar(total=len(split), unit="image", leave=False) as progress:
        started = time.perf_counter()
        for first in range(0, len(split), images_per_call):
            chosen = slice(first, first + images_per_call)
            scores[chosen] = class_scores(backend.predict(split.images[chosen]))
            progress.update(len(scores[chosen]))
        return Evaluation(split, scores, time.perf_counter() - started)
