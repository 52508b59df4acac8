"""Label Studio's JSON and JSON-MIN: a list of tasks, with places in per cent of the picture's sides."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from bitvgg_golden import BitvggError
from bitvgg_golden.wording import counted

from ...pictures.images import IMAGE_SUFFIXES
from .marks import Entry, Mark, Marks, number, pairs
from .names import class_name
from .shapes import ellipse, turned_box

_MASKS = ("rle", "imageDataURL")
_GEOMETRY = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "vertices", *_MASKS)
_Object = dict[str, Any]


def is_export(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return isinstance(first, dict) and (_is_task(first) or {"annotation_id", "annotator"} <= first.keys())


def entries(path: Path, document: Any, skipped: list[str], notes: list[str]) -> list[Entry]:
    found, disputed = [], []
    try:
        for task in _tasks(document if isinstance(document, list) else [document]):
            names = set(filter(None, map(_picture_name, task["data"].values())))
            if len(names) != 1:
                skipped.append(f"task {task.get('id')} in {path} has {len(names)} pictures' names, not one")
                continue
            marks, *others = _opinions(path, task)
            found.append(Entry(names.pop(), marks, from_label_studio=True))
            if any((sorted(one.marks), one.tags) != (sorted(marks.marks), marks.tags) for one in others):
                disputed.append(found[-1].name)
    except (KeyError, TypeError, AttributeError) as error:
        raise BitvggError(f"cannot read {path}: a task is not as Label Studio exports it") from error
    if disputed:
        notes.append(
            f"{path} has annotations that differ in {counted(len(disputed), 'task')}, as for {disputed[0]}; "
            "the ground truth counts, or else the newest"
        )
    return found


def _is_task(record: _Object) -> bool:
    return isinstance(record.get("data"), dict) and bool({"annotations", "completions"} & record.keys())


def _tasks(records: list[Any]) -> Iterator[_Object]:
    """JSON-MIN has a record for each annotation, with the task's data and the results side by side."""
    minimal: dict[str, _Object] = {}
    for place, record in enumerate(records):
        if _is_task(record):
            yield record
            continue
        task = {"id": record.get("id"), "data": record, "annotations": []}
        task = minimal.setdefault(str(record.get("id", f"at {place}")), task)
        lists = [values for values in record.values() if isinstance(values, list)]
        results = [{**one, "value": one} for values in lists for one in values if isinstance(one, dict)]
        if record["annotation_id"] is not None:
            task["annotations"].append({**record, "result": results})
    yield from minimal.values()


def _picture_name(link: Any) -> str | None:
    """From an upload's path, a link to local or cloud storage, or any URL."""
    if not isinstance(link, str):
        return None
    try:
        url = urlsplit(link)
        query = parse_qs(url.query)
        if "fileuri" in query:
            link = base64.urlsafe_b64decode(query["fileuri"][0] + "==").decode()
        elif url.path.startswith("/data/") and "d" in query:
            # Not from `query`, which would take a plus for a space.
            link = unquote(url.query.partition("d=")[2])
        elif re.search(r"/upload/\d+/[0-9a-f]{8}-[^/]*$", url.path):
            # The folder is the project's number, and says nothing of where the file is now.
            link = unquote(url.path.rpartition("/")[2])
        elif url.scheme in ("http", "https") or url.path.startswith("/data/"):
            link = unquote(url.path)
    except ValueError:
        return None
    return link if PurePosixPath(link).suffix.lower() in IMAGE_SUFFIXES else None


def _opinions(path: Path, task: _Object) -> list[Marks]:
    """What each annotation says, the one that counts first. Drafts and predictions are none."""
    given = task.get("annotations") or task.get("completions") or []
    kept = [one for one in given if not (one.get("was_cancelled") or one.get("skipped"))]
    if not kept:
        state = "was skipped" if given else "is not labelled yet"
        return [Marks(path, problem=f"its task {state} in {path}", is_unlabelled=True)]
    kept.sort(key=lambda one: (bool(one.get("ground_truth")), str(one.get("updated_at") or "")))
    return [_marks(path, one.get("result") or []) for one in reversed(kept)]


def _marks(path: Path, results: list[_Object]) -> Marks:
    """A region's shape, label and choices may each be a result of its own, and all repeat the shape."""
    found = Marks(path, in_shares=True)
    regions: dict[str, list[_Object]] = {}
    try:
        for result in results:
            # A relation between two regions has no value.
            value = result.get("value") or {}
            if geometry := [value[key] for key in _GEOMETRY if key in value]:
                regions.setdefault(repr(geometry), []).append(value)
                sides = [result.get(f"original_{side}") or 0 for side in ("width", "height")]
                if all(sides):
                    found.size = number(sides[0], "original_width"), number(sides[1], "original_height")
            else:
                found.tags.update(_choices(value))
        for values in regions.values():
            labels = [label for value in values for label in _labels(value)]
            labels = labels or [label for value in values for label in _choices(value)]
            points = _points(values[0], found.size)
            if points and not labels:
                raise ValueError("a region has no label")
            found.marks += [Mark(label, points) for label in dict.fromkeys(labels)]
    except ValueError as error:
        return Marks(path, problem=f"cannot read {path}: {error}")
    return found


def _labels(value: _Object) -> list[str]:
    return _names([name for key, names in value.items() if key.endswith("labels") for name in _list(names)])


def _choices(value: _Object) -> list[str]:
    """A taxonomy gives the way to each choice."""
    ways = [way for way in _list(value.get("taxonomy")) if way]
    return _names([*_list(value.get("choices")), *(_list(way)[-1] for way in ways)])


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _names(texts: list[Any]) -> list[str]:
    return [name for text in texts if (name := class_name(str(text)))]


def _points(value: _Object, size: tuple[float, float]) -> list[float]:
    """In shares of the sides. A shape turns in pixels, which shares would stretch."""
    if value.keys() & {*_MASKS, "vertices"}:
        raise ValueError("brush, bitmask and vector regions are not read; export the project as COCO")
    if "points" in value:
        return [share / 100 for share in pairs(value["points"])]
    if not value.keys() & {"height", "radiusX"}:
        return []
    degrees = number(value.get("rotation") or 0, "a rotation")
    if degrees and not all(size):
        raise ValueError("a turned region lacks its original_width and original_height")
    sides = size if degrees else (1, 1)
    extent = ("radiusX", "radiusY") if "radiusX" in value else ("width", "height")
    x, y, across, down = (
        number(value.get(key), f"a region's {key}") * sides[place % 2] / 100
        for place, key in enumerate(("x", "y", *extent))
    )
    if "radiusX" in value:
        points = ellipse(x, y, across, down, degrees)
    else:
        points = turned_box((x, y, x + across, y + down), degrees, about_corner=True)
    return [point / sides[place % 2] for place, point in enumerate(points)]
