"""YOLO: a text file for each photograph, with a numbered class and a box or polygon on each line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from bitvgg_golden import BitvggError

from .class_lists import ClassList, has_class_list, is_text_list, list_for, read_class_lists
from .marks import Mark, Marks, number
from .pairing import paired
from .tree import Tree, read_bytes, read_lines

# CVAT lets a shape reach beyond the picture. A value above this is in pixels.
MAX_SHARE = 2
_FIRST_LINE = re.compile(rb"\W*\d+(\.0*)?([ \t\xc2\xa0]+[-+.,\deE]+){4}")


def read(tree: Tree, images: Sequence[Path]) -> tuple[dict[Path, Marks], list[ClassList]]:
    """Also returns the lists of classes, since one in YAML may give the splits."""
    pairs = paired(tree, images, [path for path in tree.with_suffix(".txt") if not is_text_list(path)])
    # A text file beside a photograph may as well be a caption.
    if not pairs or not (
        has_class_list(tree) or any(_FIRST_LINE.match(read_bytes(pair.source)) for pair in pairs.values())
    ):
        return {}, []
    if not (lists := read_class_lists(tree)):
        raise BitvggError(
            f"{tree.root} looks like YOLO data, but lacks its class names: add classes.txt, "
            "or name the folder that holds it or data.yaml"
        )
    classes_in = cache(lambda folder: list_for(folder, lists))
    return {
        image: pair if pair.problem else _marks(pair.source, classes_in(pair.source.parent))
        for image, pair in pairs.items()
    }, lists


def _marks(path: Path, classes: ClassList) -> Marks:
    try:
        lines = read_lines(path)
    except BitvggError as error:
        return Marks(path, problem=str(error))
    found = Marks(path, in_shares=True)
    for place, line in enumerate(lines, 1):
        try:
            if fields := line.split():
                index, points = _shape(fields, classes.keypoint_values)
                # A class without a name is no fault of one file, so it stops the reading.
                found.marks.append(Mark(classes.name(index, f"line {place} of {path}"), points))
        except ValueError as error:
            found.problem = found.problem or f"cannot read line {place} of {path}: {error}"
    return found


def _shape(fields: Sequence[str], keypoint_values: int) -> tuple[int, list[float]]:
    index, *values = (number(field, "a value") for field in fields)
    if not index.is_integer():
        raise ValueError(f"the class is {fields[0]}, not a whole number")
    # A fifth value is a confidence or a track's number, if it can be one.
    if len(values) == 5 and (values[4] < 0 or (values[4] > 1 and not values[4].is_integer())):
        raise ValueError("it ends in an angle, which tools measure differently; give the four corners")
    if is_box := len(values) in (4, 5, 4 + keypoint_values):
        values = values[:4]
    elif len(values) < 6 or len(values) % 2:
        raise ValueError("it is neither `class x y width height` nor a class with a polygon")
    if max(values) > MAX_SHARE:
        raise ValueError("it has a value far above 1; YOLO's values are shares of the picture")
    if is_box:
        x, y, width, height = values
        values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    return int(index), values
