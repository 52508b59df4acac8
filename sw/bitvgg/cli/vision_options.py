"""What `dataset`, `detect` and `serve` share."""

import argparse
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from ..vision.detection.by_regions import DEFAULT_REGIONS
from ..vision.detection.detector import DEFAULT_THRESHOLD
from ..vision.detection.overlay import Painter
from .arguments import add_model_argument
from .backend_options import add_backend_arguments
from .printing import warn

MAX_REGIONS = 256


def number_in(least: float, most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {most}")
        return value

    return parse


def whole_number_in(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


def add_detector_arguments(parser: argparse.ArgumentParser, adds_own_port: bool = False) -> None:
    add_model_argument(parser)
    add_backend_arguments(parser, adds_own_port=adds_own_port)
    parser.add_argument(
        "--threshold",
        type=number_in(0, 1),
        help=f"the least confidence that earns a box (default: a detector's own, or {DEFAULT_THRESHOLD})",
    )
    parser.add_argument(
        "--regions",
        type=whole_number_in(1, MAX_REGIONS),
        help=f"how many regions of each picture a classifier sees (default: {DEFAULT_REGIONS})",
    )
    add_font_argument(parser)


def add_font_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--font", type=Path, help="a .ttf, .ttc or .otf file, for labels beyond ASCII")


def painter_from(args: argparse.Namespace, labels: Sequence[str]) -> Painter:
    painter = Painter(labels, args.font)
    if painter.missing_letters:
        warn(f"the font cannot draw {painter.missing_letters}; name one that can with --font")
    return painter
