"""Which output holds class scores, and the classes' order."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from bitvgg_golden import BitvggError
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ..data import Split
from ..data.class_names import labels_among, numbered_classes
from ..data.labels.names import name_key
from .evidence import CLEARLY, beats, beats_chance
from .source import InputForm, OutputForm

Names = tuple[str, ...]


def says_classes(output: OutputForm, source: InputForm) -> bool:
    """Whether the file does. A sigmoid on as many values as came in is that of a reconstruction."""
    if not output.is_vector or output.labels is not None:
        return output.is_vector and bool(output.labels)
    is_reconstruction = output.size == math.prod(source.sizes) > 1
    return any(end.compete or (end.stands_alone and not is_reconstruction) for end in output.endings)


def scores_output(outputs: Sequence[OutputForm], source: InputForm) -> int:
    """The first output that the file says are class scores, or else the first of all."""
    return next((number for number, output in enumerate(outputs) if says_classes(output, source)), 0)


def stated_names(output: OutputForm, given: Sequence[str] | None) -> Names | None:
    """The user's names or the file's. The user may rename the file's classes, but not reorder them."""
    labels = tuple(output.labels or ())
    if not (names := tuple(given or labels)):
        return None
    require(
        not output.is_vector or len(names) in (output.size, max(output.size, 2)),
        f"{len(names)} class names for {max(output.size, 2)} classes"
        + ("" if given else " are in the file; give the right ones with --classes"),
    )
    ours, theirs = ([*map(name_key, some)] for some in (names, labels))
    require(
        ours == theirs or sorted(ours) != sorted(theirs),
        f"the file has these classes in the order {','.join(labels)}; leave out --classes",
    )
    return names


def possible_orders(names: Sequence[str], count: int, data: object) -> list[Names]:
    """The orders in which training tools number a data set's classes, the likeliest first."""
    numbers = numbered_classes(count)
    orders = [numbers] if set(names) <= set(numbers) else []
    if len(names) == count:
        as_text = [sorted(names), sorted(names, key=str.casefold)]
        orders += map(tuple, (names, *as_text, sorted(names, key=numeric_order)))
    require(
        orders,
        f"{data} has {len(names)} classes, and the network has {count}; name all of the network's, in its"
        " order, with --classes",
    )
    return list(dict.fromkeys(orders))


def numeric_order(name: str) -> list[str | int]:
    """A key by which "class 2" comes before "class 10"."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,99})", name))]


def best_order(orders: Sequence[Names], predictions: Array, split: Split) -> Names:
    """The first of `orders`, unless the predictions for `split` favour another."""
    best, *others = orders
    for order in others:
        ours, theirs = (labels_among(one, split) for one in (order, best))
        if beats_chance(predictions, ours) and beats(predictions == ours, predictions == theirs):
            best = order
    return best


def refuse_other_order(order: Names, tries: Sequence[Array], labels: Array, right: Array) -> None:
    """Refuse if the predictions of one of the `tries`, renumbered, are clearly better than those `right`.

    Each half of the inputs is judged by the order that the other half shows, or any order would seem to fit.
    """
    halves = np.zeros(len(labels), bool)
    halves[np.argsort(labels, kind="stable")[::2]] = True

    def renumbered(predictions: Array) -> Array:
        result = np.empty_like(predictions)
        for half in (halves, ~halves):
            result[half] = _matching(predictions[~half], labels[~half], len(order))[predictions[half]]
        return result

    predictions = max(tries, key=lambda one: np.count_nonzero(renumbered(one) == labels))
    matched = renumbered(predictions)
    if beats_chance(matched, labels) and beats(matched == labels, right, CLEARLY):
        matching = _matching(predictions, labels, len(order))
        raise BitvggError(
            f"the network's classes seem to have another order, in which it gets"
            f" {100 * (matching[predictions] == labels).mean():.0f}% right and not {100 * right.mean():.0f}%;"
            f" if so, give --classes {','.join(order[label] for label in matching)}"
        )


def _matching(predictions: Array, labels: Array, count: int) -> Array:
    """For each predicted class a label of its own, with the commonest pairs first."""
    pairs, counts = np.unique(np.stack([predictions, labels], axis=1), axis=0, return_counts=True)
    matching: dict[int, int] = {}
    free = dict.fromkeys(range(count))
    for predicted, label in [
        *pairs[np.argsort(-counts, kind="stable")].tolist(),
        *((n, n) for n in range(count)),
    ]:
        if predicted not in matching and label in free:
            matching[predicted] = label
            del free[label]
    rest = iter(free)
    return np.array([matching[n] if n in matching else next(rest) for n in range(count)])
