"""Annotations that no reader has taken. Where there are some, the folders need not be classes."""

from __future__ import annotations

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from bitvgg_golden import BitvggError

from .album import Photo
from .names import name_key
from .split_names import split_named
from .tree import Tree, folded, read_start

_SAMPLE_BYTES = 2**24
_SAMPLE_ROWS = 100_000
_TABLES = (".csv", ".tsv", ".txt", ".lst")
_DOCUMENTS = (".json", ".jsonl", ".ndjson", ".geojson", ".manifest", ".odgt", ".vott", ".labels", ".xml", "")
_RECORDS = (".tfrecord", ".tfrecords", ".tfrec", ".record")
# Their contents are not looked at, so their names must tell.
_OPAQUE = (".mat", ".npy", ".npz", ".pkl", ".h5", ".parquet", ".xls", ".xlsx", ".ods")
_TELLING_NAME = re.compile(r"anno|label|mask|box|bbx|ground.?truth|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_MASK_FOLDER = re.compile(r"(masks?|labels?|annotations?|segmentations?|trimaps?|gt|ground.?truth)", re.I)
_SHAPE_KEY = re.compile(
    r".*(bbox|bndbox|box_?2d|bounding_?box).*|box(es)?|(roi\.)?x_?(min|1|tl|center)|polygons?|shapes|objects"
    r"|regions|region_shape_attributes|(ground_?truth_?)?annotations?|segmentation|keypoints|vertices|gtboxes",
    re.IGNORECASE,
)
_CLASS_WORD = r"labels?|class(?:es)?|(?:class|label|category)[ _]?(?:id|name)|category|target|choice"
_CLASS_KEY = re.compile(_CLASS_WORD, re.IGNORECASE)
_KEY = re.compile(r'"([\w.-]{1,40})"\s*:|<([\w.-]{1,40})[\s>]|\s(\w{1,40})=["\']')
_CLASS_VALUE = re.compile(rf'(?:"(?:{_CLASS_WORD})"\s*:[\s\[]*"?|<(?:{_CLASS_WORD})>)([^"<,{{}}\]]*)', re.I)
_WORD = re.compile(r'[^"<>/\\]+')
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")


def refuse_unread(tree: Tree, by_folders: Mapping[Path, Photo]) -> None:
    """`by_folders` is how the folders would be read. A table of classes that agrees with them may stay."""
    for path in _AnnotationSearch(tree, by_folders).annotations():
        raise BitvggError(
            f"{path} holds annotations that are in no format that is read, or fit no photograph here. Export "
            "them as COCO, Pascal VOC or YOLO; or, if the folders' names are the classes, move them out of "
            f"{tree.root}"
        )


class _AnnotationSearch:
    def __init__(self, tree: Tree, by_folders: Mapping[Path, Photo]) -> None:
        self._tree, self._by_folders = tree, by_folders

    @cached_property
    def _file_names(self) -> set[str]:
        return {folded(image.name) for image in self._tree.images}

    @cached_property
    def _stems(self) -> set[str]:
        return {folded(image.stem) for image in self._tree.images}

    @cached_property
    def _classes(self) -> dict[str, set[str]]:
        """Those of the pictures that have a name or a stem."""
        classes = defaultdict(set)
        for image, photo in self._by_folders.items():
            for name in (image.name, image.stem):
                classes[folded(name)].add(name_key(photo.labels[0]))
        return dict(classes)

    @cached_property
    def _all_classes(self) -> set[str]:
        return {name for names in self._classes.values() for name in names}

    def annotations(self) -> Iterator[Path]:
        for path in self._tree.files:
            # A file that cannot be opened says nothing.
            with suppress(BitvggError):
                if self._is_annotation(path):
                    yield path
        yield from sorted(mask.parent for mask in self._tree.masks)
        yield from self._mask_folders()

    def _mask_folders(self) -> Iterator[Path]:
        """Beside `images`, a `mask` is no class. Beside `no_mask` it is one."""
        folders = self._tree.image_folders
        holders = {
            one.parent for one in folders if re.fullmatch("(jpeg)?(image|img|photo)s?", one.name, re.I)
        }
        return (one for one in sorted(folders) if one.parent in holders and _MASK_FOLDER.fullmatch(one.name))

    def _is_annotation(self, path: Path) -> bool:
        suffix = path.suffix.lower()
        if suffix in _OPAQUE:
            return bool(_TELLING_NAME.search(self._tree.name(path)))
        if suffix not in _TABLES + _DOCUMENTS:
            return suffix in _RECORDS
        is_twin = folded(path.stem) in self._stems or folded(path.stem) in self._file_names
        # Without its zeros, UTF-16 shows its keys and numbers too.
        text = read_start(path, _SAMPLE_BYTES).replace(b"\0", b"").decode("utf-8-sig", "ignore")
        if suffix in _TABLES:
            return self._is_table(text, is_twin or bool(_TELLING_NAME.search(self._tree.name(path))))
        if not text.lstrip().startswith(("{", "[", "<")):
            return False
        if any(_SHAPE_KEY.fullmatch("".join(key)) for key in set(_KEY.findall(text))):
            return True
        classes = {name_key(value) for value in _CLASS_VALUE.findall(text)} - {""}
        return not classes <= self._all_classes and (
            is_twin or any(folded(word[0]) in self._file_names for word in _WORD.finditer(text))
        )

    def _is_table(self, text: str, is_suspect: bool) -> bool:
        lines = [line.strip() for line in text.splitlines()[:_SAMPLE_ROWS] if line.strip()]
        rows = _cells(lines)
        pictures = [next(filter(self._classes.__contains__, map(_file_name, row)), None) for row in rows]
        named = [
            not self._file_names.isdisjoint(map(folded, re.split(r'[\s,;"/\\]', line))) for line in lines
        ]
        if not (is_suspect or any(pictures) or any(named)):
            return False
        start = next((place for place, name in enumerate(pictures) if name), 1)
        header = max(reversed(rows[:start]), key=len, default=[]) if not any(named[:1]) else []
        if len(header) > 1 and not any(map(_NUMBER.fullmatch, header)) and (any(named) or any(pictures)):
            words = {cell.casefold() for cell in header}
            if any(map(_SHAPE_KEY.fullmatch, header)) or {"x", "y"} <= words or {"left", "top"} <= words:
                return True
            columns = [place for place, cell in enumerate(header) if _CLASS_KEY.fullmatch(cell)]
            return any(self._differs(pictures, rows, column) for column in columns)
        if any(_has_a_box(line) for line, name in zip(lines, named, strict=True) if is_suspect or name):
            return True
        # A second column whose values recur is no caption and no checksum.
        values = [row[1] for row, name in zip(rows, pictures, strict=True) if name and len(row) == 2]
        is_classes = 0 < 2 * len({*values}) <= len(values) and not all(map(split_named, values))
        return is_classes and self._differs(pictures, rows, 1)

    def _differs(self, pictures: Sequence[str | None], rows: Sequence[list[str]], column: int) -> bool:
        """Whether a column sorts the photographs otherwise than their folders do, by names or by numbers."""
        pairs = {
            (next(iter(self._classes[name])), name_key(row[column]))
            for name, row in zip(pictures, rows, strict=True)
            if name and len(self._classes[name]) == 1 and column < len(row)
        }
        return any(len({pair[side] for pair in pairs}) < len(pairs) for side in (0, 1))


def _cells(lines: Sequence[str]) -> list[list[str]]:
    sample = "\n".join(lines[:50])
    delimiter = max("\t;,", key=sample.count)
    if delimiter not in sample:
        return [line.split() for line in lines]
    try:
        return [[cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))] for line in lines]
    except csv.Error:
        return [line.split(delimiter) for line in lines]


def _file_name(cell: str) -> str:
    return folded(cell.replace("\\", "/").rpartition("/")[2])


def _has_a_box(line: str) -> bool:
    """Four numbers in a row."""
    kinds = "".join("n" if _NUMBER.fullmatch(cell) else "-" for cell in re.split(r"[\s,;]+", line))
    return "nnnn" in kinds
