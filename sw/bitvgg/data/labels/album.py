"""What a folder of labelled photographs holds, whichever tool wrote it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ...pictures.boxes import Labelled


@dataclass(frozen=True)
class Photo:
    """One photograph, with either a `folder_class` or boxes. No box and no crowd means no object.

    Attributes:
        folder_class: The class of the whole picture, from its folder or from a labelling tool's tag.
        boxes: In pixels of the upright picture. Each lies inside it, and has an area.
        crowds: Places that hold many objects of a class under one box, so are neither object nor background.
    """

    path: Path
    split: str | None = None
    folder_class: str | None = None
    boxes: tuple[Labelled, ...] = ()
    crowds: tuple[Labelled, ...] = ()

    @property
    def labels(self) -> list[str]:
        return [self.folder_class] if self.folder_class else [label for label, _ in self.boxes]


@dataclass
class Album:
    """Photographs, and what a user should hear about how they were read.

    Attributes:
        layouts: The forms of label that were found, such as "COCO".
        split_origins: For each split that has photographs, where it came from.
        drawn: The splits that the folder did not give, and that were drawn at random.
        skipped: A message for each file or box that was left out.
        notes: Where a layout left room for doubt, how it was read.
    """

    photos: list[Photo] = field(default_factory=list)
    layouts: list[str] = field(default_factory=list)
    split_origins: dict[str, str] = field(default_factory=dict)
    drawn: set[str] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(sorted({label for photo in self.photos for label in photo.labels}))

    def of_split(self, split: str) -> list[Photo]:
        return [photo for photo in self.photos if photo.split == split]

    def class_counts(self, split: str) -> Counter[str]:
        """The objects of each class."""
        return Counter(label for photo in self.of_split(split) for label in photo.labels)
