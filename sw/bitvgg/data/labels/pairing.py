"""Which photograph a label file belongs to, where only its name and its place say so.

Frames of different videos share their names, so a name alone proves nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from .marks import Marks
from .renaming import Renamed
from .split_names import split_of, telling_words
from .tree import Tree, by_folder, folded, read_start, shared_steps

_BESIDE, _MIRRORED, _ELSEWHERE = 2, 1, 0


def paired(
    tree: Tree,
    images: Sequence[Path],
    files: Sequence[Path],
    stated_name: Callable[[Path], str] = lambda file: "",
) -> dict[Path, Marks]:
    """Which of `files` each of `images` has, as marks that are still to be read.

    `stated_name` gives the image that a file names, and settles a doubt.
    """
    claims = defaultdict(list)
    for file, (closeness, owners) in _owners(tree, files).items():
        if len(owners) > 1:
            owners = [image for image in owners if image.stem == file.stem] or owners
        if len(owners) > 1:
            owners = [image for image in owners if folded(image.name) == folded(stated_name(file))] or owners
        for image in owners:
            claims[image].append(((*closeness, image.stem == file.stem), file, owners))
    found = {}
    for image in filter(claims.__contains__, images):
        best = max(rank for rank, _, _ in claims[image])
        (file, owners), *rivals = [(file, owners) for rank, file, owners in claims[image] if rank == best]
        if rivals:
            found[image] = Marks(file, problem=f"both {file} and {rivals[0][0]} could be its labels")
        elif len(owners) > 1:
            other = owners[owners[0] == image]
            found[image] = Marks(file, problem=f"{file} could as well belong to {other}")
        else:
            found[image] = Marks(file)
    return found


def _owners(tree: Tree, files: Sequence[Path]) -> dict[Path, tuple[tuple[int, int], list[Path]]]:
    """For each file, the closest images of its name, and how close they are."""
    stems: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for image in tree.images:
        stems[image.parent][folded(image.stem)].append(image)
    keys = {folder: _key(tree.parts(folder)) for folder in stems}
    owners, stem_of = {}, _picture_stems(tree, files)
    for folder, members in by_folder(files).items():
        names, parts = {stem_of[file] for file in members}, tree.parts(folder)
        key = _key(parts)
        # A picture that merely lies at the top of the tree does not make that a folder of photographs.
        mirrors = [other for other in stems if keys[other] == key and (key or names & stems[other].keys())]
        if folder in mirrors and names & stems[folder].keys():
            kind, homes = _BESIDE, [folder]
        elif mirrors:
            kind, homes = _MIRRORED, mirrors
        else:
            kind, homes = _ELSEWHERE, [other for other in stems if _could_mirror(parts, tree.parts(other))]
        closest: dict[str, tuple[int, list[Path]]] = {}
        for home in homes:
            shared = len({*parts} & {*tree.parts(home)})
            for name in names & stems[home].keys():
                most, images = closest.get(name, (-1, []))
                if shared >= most:
                    closest[name] = shared, [*(images if shared == most else ()), *stems[home][name]]
        for file in members:
            if match := closest.get(stem_of[file]):
                owners[file] = (kind, match[0]), match[1]
    return owners


def _picture_stems(tree: Tree, files: Sequence[Path]) -> dict[Path, str]:
    """Each file's own stem, or the one that its picture had before Label Studio renamed it."""
    stems, known = {file: folded(file.stem) for file in files}, {folded(image.stem) for image in tree.images}
    strays = [file for file in files if stems[file] not in known]
    # Its YOLO export has a notes.json, and its VOC files name it.
    has_notes = any(path.name == "notes.json" for path in tree.files)
    if strays and (
        has_notes or (strays[0].is_file() and b"<name>Label Studio<" in read_start(strays[0], 4096))
    ):
        renamed = Renamed(tree.images, lambda image: image.stem)
        for file in strays:
            if len(found := {folded(image.stem) for image in renamed.find(file.stem)}) == 1:
                stems[file] = found.pop()
    return stems


def _key(folders: Iterable[str]) -> tuple[str, ...]:
    """The same for images/val, labels/val and valid/labels."""
    return tuple(word for folder in folders for word in telling_words(folder))


def _could_mirror(labels: Sequence[str], images: Sequence[str]) -> bool:
    """Whether two folders could go together, as marked/day1 and shots/day1 do, and not marked/day2."""
    if len({split_of(labels), split_of(images)} - {None}) > 1:
        return False
    start = shared_steps(labels, images)
    labels, images = labels[start:], images[start:]
    if not (_key(labels) and _key(images)):
        return True
    if any(not telling_words(part) for part in labels) and any(not telling_words(part) for part in images):
        # Each says which kind of file it holds, so the rest says which photographs.
        return _key(labels)[: len(_key(images))] == _key(images)[: len(_key(labels))]
    return min(len(labels), len(images)) == 1 or labels[1:] == images[1:]
