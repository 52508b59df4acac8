"""What `dataset`, `detect` and `serve` share."""

import argparse
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ..vision.overlay import Painter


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


def add_font_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--font", type=Path, help="a .ttf, .ttc or .otf file, for labels beyond ASCII")


def painter_from(args: argparse.Namespace, labels: Sequence[str]) -> Painter:
    painter = Painter(labels, args.font)
    if painter.missing_letters:
        warn(f"the font cannot draw {painter.missing_letters}; name one that can with --font")
    return painter


def warn(message: str) -> None:
    print("bitvgg:", message, file=sys.stderr)
