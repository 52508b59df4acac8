"""The files that give YOLO's class numbers their names: a name a line, Ultralytics' YAML, or notes.json."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bitvgg_golden import BitvggError
from bitvgg_golden.wording import counted

from .coco import by_id
from .documents import parsed_json
from .names import class_name, name_key
from .tree import Tree, read_bytes, read_lines

MAX_CLASS_NUMBER = 999_999
_TEXT_NAMES = ("classes.txt", "_classes.txt", "labels.txt")
_TEXT_SUFFIXES = (".names", ".labels")
_YAML_SUFFIXES = (".yaml", ".yml")
_YAML_STEMS = ("data", "dataset")
_YAML_NOTHING = ("", "~", "null", "Null", "NULL", "None")


@dataclass(frozen=True)
class ClassList:
    """An empty name keeps its number. `settings` is the rest of a YAML file, with every value as text."""

    path: Path
    names: tuple[str, ...]
    settings: dict[str, Any] = field(default_factory=dict)

    def name(self, index: int, place: str) -> str:
        if not 0 <= index < len(self.names):
            known = f"only classes 0 to {len(self.names) - 1}" if len(self.names) > 1 else "only class 0"
            raise BitvggError(f"{place} has class {index}, but {self.path} names {known}")
        if not self.names[index]:
            where = f" (line {index + 1} is blank)" if is_text_list(self.path) else ""
            raise BitvggError(f"{place} has class {index}, but {self.path} gives it no name{where}")
        return self.names[index]

    @property
    def keypoint_values(self) -> int:
        """How many numbers follow the box in a line of a pose data set."""
        match self.settings.get("kpt_shape"):
            case [str(points), str(values)] if points.isdecimal() and values.isdecimal():
                return int(points) * int(values)
            case None:
                return 0
        raise BitvggError(f"{self.path}: kpt_shape must be two whole numbers")


def is_text_list(path: Path) -> bool:
    return path.name.lower() in _TEXT_NAMES or path.suffix.lower() in _TEXT_SUFFIXES


def has_class_list(tree: Tree) -> bool:
    usual = {
        "classes.txt",
        "obj.names",
        *(stem + suffix for stem in _YAML_STEMS for suffix in _YAML_SUFFIXES),
    }
    return any(path.name.lower() in usual for path in tree.files)


def read_class_lists(tree: Tree) -> list[ClassList]:
    lists = [_read_yaml(path) for path in tree.with_suffix(*_YAML_SUFFIXES)]
    notes = list(
        filter(None, (_read_notes(path) for path in tree.files if path.name.lower() == "notes.json"))
    )
    texts = list(filter(is_text_list, tree.files))
    # labels.txt has other uses too, so it counts only where nothing else names the classes.
    certain = [path for path in texts if path.name.lower() != "labels.txt"]
    in_text = list(map(_read_text, certain if certain or notes or any(lists) else texts))
    found = [*filter(None, lists), *notes, *(one for one in in_text if not _is_numbered_by(one, notes))]
    tree.used.update(one.path for one in found + in_text)
    return found


def list_for(folder: Path, lists: list[ClassList]) -> ClassList:
    """The list for a folder of label files. labelImg writes one into each, and they may differ."""
    above = [one for one in lists if one.path.parent in (folder, *folder.parents)]
    candidates = above or lists
    longest = max(candidates, key=lambda one: (len(one.names), bool(one.settings)))
    for other in candidates:
        for index, (first, second) in enumerate(zip(longest.names, other.names, strict=False)):
            if name_key(first) != name_key(second):
                raise BitvggError(
                    f"the lists of class names disagree: class {index} is {first!r} in {longest.path}, "
                    f"and {second!r} in {other.path}"
                )
    return longest


def _is_numbered_by(text: ClassList, notes: list[ClassList]) -> bool:
    """Label Studio's classes.txt is not in the order of the numbers, which only its notes.json gives."""
    beside = next((one for one in notes if one.path.parent == text.path.parent), None)
    if beside and (stray := {*map(name_key, text.names)} ^ {*map(name_key, beside.names)}) - {""}:
        raise BitvggError(
            f"the lists of class names disagree: only one of {text.path} and {beside.path} has "
            f"{max(stray)!r}; remove the one that is out of date"
        )
    return beside is not None


def _read_notes(path: Path) -> ClassList | None:
    """None for JSON of another kind."""
    document = parsed_json(path, read_bytes(path))
    if not isinstance(document, dict) or not document.get("categories"):
        return None
    try:
        names = by_id(document["categories"], "name", "categories", class_name)
    except (KeyError, TypeError) as error:
        raise BitvggError(f"cannot read {path}: each of `categories` must have an id and a name") from error
    except ValueError as error:
        raise BitvggError(f"cannot read {path}: {error}") from error
    if stray := [key for key in names if not (key.isdecimal() and float(key) <= MAX_CLASS_NUMBER)]:
        raise BitvggError(f"{path} has the id {stray[0]}; ids are numbers from 0 to {MAX_CLASS_NUMBER:,}")
    numbered = {int(key): name for key, name in names.items()}
    return ClassList(path, tuple(numbered.get(index, "") for index in range(max(numbered) + 1)))


def _read_text(path: Path) -> ClassList:
    names = [class_name(line) for line in read_lines(path)]
    while names and not names[-1]:
        names.pop()
    if not names:
        raise BitvggError(f"{path} is empty; it must name the classes, one a line")
    return ClassList(path, tuple(names))


def _read_yaml(path: Path) -> ClassList | None:
    """None for YAML of another kind."""
    import yaml

    text = "\n".join(read_lines(path))
    expected = path.stem.lower() in _YAML_STEMS or any(line.startswith("names:") for line in text.split("\n"))
    if not expected:
        return None
    try:
        # BaseLoader keeps a class called `no` or `010` as text.
        settings = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise BitvggError(f"{path} is not valid YAML: {problem}") from error
    if not settings:
        raise BitvggError(f"{path} is empty; it must name the classes, as in `names: [cat, dog]`")
    if not isinstance(settings, dict) or not settings.get("names"):
        raise BitvggError(f"{path} has no `names`; it must name the classes, as in `names: [cat, dog]`")
    if repeated := _repeated_numbers(yaml.compose(text, yaml.BaseLoader)):
        raise BitvggError(f"{path} names class {repeated[0]} twice")
    names = _in_order(path, settings["names"])
    settings = {key: value for key, value in settings.items() if value not in _YAML_NOTHING}
    if settings.get("nc", str(len(names))) != str(len(names)):
        raise BitvggError(f"{path} has `nc: {settings['nc']}`, but {counted(len(names), 'name')}")
    return ClassList(path, names, settings)


def _repeated_numbers(document: Any) -> list[str]:
    """Loading keeps only the last of a repeated key, so this looks at the parser's nodes."""
    names = next(value for key, value in document.value if key.value == "names")
    numbers = Counter(key.value for key, _ in (names.value if names.id == "mapping" else ()))
    return [index for index, count in numbers.items() if count > 1]


def _in_order(path: Path, names: Any) -> tuple[str, ...]:
    if isinstance(names, dict):
        if stray := [key for key in names if not key.isdecimal()]:
            raise BitvggError(f"{path}: `names` has {stray[0]!r} where a class number belongs")
        numbered = {int(key): name for key, name in names.items()}
        if gaps := [index for index in range(len(names)) if index not in numbered]:
            raise BitvggError(
                f"{path}: `names` has no class {gaps[0]}; number the classes from 0, without gaps"
            )
        names = [numbered[index] for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BitvggError(f"{path}: `names` must be a list of names, as in `names: [cat, dog]`")
    return tuple(map(class_name, names))
