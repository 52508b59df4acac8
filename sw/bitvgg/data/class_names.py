"""Matching a data set's classes with a model's: by name, and never by position."""

from collections.abc import Sequence

import numpy as np

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array

from .labels.names import name_key
from .split import Split

NAMES_SHOWN = 12


def numbered_classes(count: int) -> tuple[str, ...]:
    """The names of classes that have none."""
    return tuple(map(str, range(count)))


def labels_among(known: Sequence[str], split: Split, data: object = "the data set") -> Array:
    """The split's labels as places among a model's `known` classes. Letter case counts only where it must."""
    names = split.class_names
    if names == tuple(known):
        return split.labels
    if split.is_numbered and set(names) <= set(numbered_classes(len(known))) - set(known):
        return np.array(names).astype(np.int64)[split.labels]
    places: dict[str, list[int]] = {}
    for number, name in enumerate(known):
        places.setdefault(name_key(name), []).append(number)
    numbers = []
    for name in names:
        alike = places.get(name_key(name), [])
        found = [number for number in alike if known[number] == name] or alike
        if len(found) > 1:
            raise BitvggError(f"{data} has the class {name!r}, and the model has {len(found)} of that name")
        if not found:
            shown = ", ".join(known[:NAMES_SHOWN]) + ", …" * (len(known) > NAMES_SHOWN)
            advice = "give the data's classes those names"
            if tuple(known) == numbered_classes(len(known)):
                advice += ", or name an imported model's with `bitvgg import --classes` or `--data`"
            raise BitvggError(
                f"{data} has the class {name!r}, which the model lacks: it has {shown}; {advice}"
            )
        numbers.append(found[0])
    return np.array(numbers, np.int64)[split.labels]
