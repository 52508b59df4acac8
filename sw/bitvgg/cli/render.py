"""`bitvgg render`: labelled scenes of well plates, and of what only looks like them."""

import argparse
from pathlib import Path

from bitvgg_golden.wording import counted

from ..vision.rendering.workplaces import write_workplaces
from .arguments import positive_int, whole_number
from .printing import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="a new folder")
    add("-n", type=positive_int, default=4000, dest="count", metavar="N", help="scenes (default: 4000)")
    add("--seed", type=whole_number, default=0)
    add("--backgrounds", type=Path, metavar="DIR", help="your photographs without plates, to draw on")


def run(args: argparse.Namespace) -> Outcome:
    write_workplaces(args.output, args.count, args.seed, args.backgrounds)
    return Outcome(
        {"folder": str(args.output), "scenes": args.count},
        f"Wrote {counted(args.count, 'scene')} with Pascal VOC labels to {args.output}",
    )
