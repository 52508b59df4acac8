"""What a mutant is, and how a seed picks some."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Mutant:
    """The text `span` of `file` becomes `replacement`. `context` is the statement or function around it."""

    file: str
    span: tuple[int, int]
    replacement: str
    context: str
    change: str
    occurrence: int = 0

    @property
    def name(self) -> str:
        """It survives any edit that leaves the mutated code alone."""
        return _digest(self.file, self.context, self.change, self.occurrence)[:8]

    def __str__(self) -> str:
        return f"{self.name} {self.file}, {self.context}: {self.change}"


def numbered(mutants: Iterable[Mutant]) -> Iterator[Mutant]:
    """Tell apart the mutants that make the same change to the same text."""
    seen: Counter[str] = Counter()
    for mutant in mutants:
        yield replace(mutant, occurrence=seen[mutant.name])
        seen[mutant.name] += 1


def sample(mutants: Iterable[Mutant], count: int, seed: int) -> list[Mutant]:
    """From each file in turn, by a hash of each name, so that an edit elsewhere changes few of them."""
    taken: Counter[str] = Counter()
    turns = {}
    for mutant in sorted(numbered(mutants), key=lambda mutant: _digest(seed, mutant.name)):
        turns[mutant] = taken[mutant.file]
        taken[mutant.file] += 1
    return sorted(turns, key=turns.__getitem__)[:count]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
