"""`bitvgg dataset`: photographs become a training set."""

import argparse
import re
from pathlib import Path

from ..data.labels import SPLITS, Album, Shares, load_photos
from ..data.photo_set import PhotoSet
from ..pictures.preprocess import STEPS
from ..vision.photo_sets import set_folder, trainset
from ..vision.photo_sets.augment import ViewChanges
from ..vision.rendering import plates
from .arguments import positive_int
from .printing import Outcome, table, warn
from .vision_options import add_font_argument, number_in, painter_from, whole_number_in

MAX_SIDE = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("photos", type=Path, metavar="PHOTOS", help="folders by class, or a labelling tool's export")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to give to --data")
    add("--validation", type=number_in(0, 0.45), help=f"share of the photos (default: {Shares.validation})")
    add("--test", type=number_in(0, 0.45), help=f"share of the photos (default: {Shares.test})")
    add("--background", metavar="NAME", help="the class that means no object (default: background)")
    add("--find-boxes", action="store_true", help="crop each photo in a class's folder to its main object")
    add("--render-plates", type=positive_int, metavar="N", help="first render N plate scenes into PHOTOS")
    add("--seed", type=whole_number_in(0, 2**32), default=0)
    add_font_argument(parser)

    add = parser.add_argument_group("preprocessing, which the trained model keeps").add_argument
    add("--size", type=_size, default=(64, 64), help="N or WIDTHxHEIGHT, from 8 to 256 (default: 64)")
    add("--grey", "--gray", action="store_true", help="one channel instead of three")
    add("--median", type=int, choices=STEPS["median"], help="the median filter's width")
    add("--edges", type=str.lower, choices=STEPS["edges"], help="amplified suits transparent objects")
    add("--channel-order", type=str.lower, choices=STEPS["channel_order"], help="default: rgb")

    add = parser.add_argument_group("augmentation of the training split").add_argument
    add("--copies", type=positive_int, default=20, help="images of each object (default: 20)")
    add("--rotate", type=number_in(0, 180), default=15, help="degrees either way (default: 15)")
    add("--zoom-out", type=number_in(1, 4), default=1, help="show a third up to this many times smaller")
    add("--no-flip", action="store_true", help="for objects whose mirror image differs, such as text")


def run(args: argparse.Namespace) -> Outcome:
    set_folder.check(args.output, args.photos)
    painter_from(args, [])  # A bad font should fail before the long work.
    if args.render_plates:
        plates.write_scenes(args.photos, args.render_plates, args.seed)
    settings = trainset.PhotoSetSettings(
        shape=(*args.size, 1 if args.grey else 3),
        steps={step: value for step in STEPS if (value := getattr(args, step, None))},
        augmentation=ViewChanges(not args.no_flip, args.rotate, args.zoom_out),
        copies=args.copies,
        background=args.background or (plates.NO_PLATE if args.render_plates else "background"),
        find_boxes=args.find_boxes,
        seed=args.seed,
    )
    asked = {split: share for split in ("validation", "test") if (share := getattr(args, split)) is not None}
    album = load_photos(args.photos, Shares(**asked, seed=args.seed))
    for split in asked.keys() & album.split_origins.keys() - album.drawn:
        warn(f"--{split} has no effect: that split comes from {album.split_origins[split]}")
    if args.find_boxes and not any(photo.folder_class for photo in album.photos):
        warn("--find-boxes has no effect: the photographs have their boxes")
    built = trainset.build(album, args.photos, settings)
    set_folder.write(args.output, built, painter_from(args, built.label_names))
    return _outcome(album, built, args.output / set_folder.SHEET_NAME)


def _outcome(album: Album, built: PhotoSet, sheet: Path) -> Outcome:
    splits = {
        name: {"photos": len(set(part.sources)), "images": len(part.labels)}
        for name, part in built.parts.items()
    }
    counts = {split: album.class_counts(split) for split in SPLITS}
    classes = {name: {split: counts[split][name] for split in SPLITS} for name in album.class_names}
    data = {
        "label_names": built.label_names,
        "layouts": album.layouts,
        "splits": splits,
        "split_origins": album.split_origins,
        "classes": classes,
        "skipped": album.skipped,
        "notes": album.notes,
        "sheet": str(sheet),
    }
    split_rows = [
        (name, *sizes.values(), album.split_origins.get(name, "")) for name, sizes in splits.items()
    ]
    lines = [
        *(f"skipped: {message}" for message in album.skipped),
        *(f"note: {message}" for message in album.notes),
        f"Labels: {', '.join(album.layouts)}\n",
        table(("split", "photos", "images", "from"), split_rows) + "\n",
        table(("objects", *SPLITS), [(name, *row.values()) for name, row in classes.items()]) + "\n",
        f"Classes: {', '.join(built.label_names)}. Examples: {sheet}",
    ]
    return Outcome(data, "\n".join(lines))


def _size(text: str) -> tuple[int, int]:
    """(height, width)."""
    sides = [positive_int(side.strip()) for side in re.split("[xX×]", text, maxsplit=1)]
    if not all(8 <= side <= MAX_SIDE for side in sides):
        raise argparse.ArgumentTypeError(f"each side must be from 8 to {MAX_SIDE}")
    return sides[-1], sides[0]
