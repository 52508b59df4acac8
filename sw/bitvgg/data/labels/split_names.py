"""The names that people and tools give to splits."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

SPLITS = ("train", "validation", "test")
_SPLITS_BY_WORD = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
# Words that say what kind of file a folder holds, and nothing about which photographs.
_ROLE = re.compile(
    "(jpeg)?images?|imgs?|photos?|pictures?|labels?|annotations?|anns?|instances|xmls?|txt|voc|yolo|coco"
    "|obj|seg|data|(data)?set|(auto)?split|dev"
)


def words(name: str) -> list[str]:
    """Runs of letters and of digits: train2017 and Train_2017 have the same."""
    return re.findall(r"\d+|[^\W\d_]+", name.casefold())


@lru_cache(maxsize=4096)
def telling_words(name: str) -> tuple[str, ...]:
    """The words that tell a folder's photographs from another's, alike in val_images and valid_labels."""
    return tuple(_SPLITS_BY_WORD.get(word, word) for word in words(name) if not _ROLE.fullmatch(word))


@lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """The split of a name such as val2017 or obj_valid_data. "test tube" names none."""
    letters = "".join(word for word in telling_words(name) if not word.isdecimal())
    return _SPLITS_BY_WORD.get(letters.removesuffix("set"))


def split_mentioned(name: str) -> str | None:
    """The one split that a file's name mentions, as in cells_train."""
    found = {split for word in words(name) if (split := split_named(word))}
    return found.pop() if len(found) == 1 else None


def split_folder(folders: Iterable[str]) -> str | None:
    """The outermost of `folders` that is named for a split."""
    return next(filter(split_named, folders), None)


def split_of(folders: Iterable[str]) -> str | None:
    return split_named(split_folder(folders) or "")
