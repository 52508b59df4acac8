"""`bitvgg bundle`: the folder to copy to the board."""

import argparse
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_target.config import named_config

from ..board.bundle import MODEL, VECTORS, write_bundle
from ..runtime.overlay_files import DEFAULT_BITSTREAM
from ..shipped import model_path
from .arguments import add_config_argument, add_model_argument
from .printing import Outcome

_BUILT_OVERLAY = Path("build/overlay", DEFAULT_BITSTREAM)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument(
        "vectors",
        type=Path,
        nargs="?",
        metavar="VECTORS",
        help="a file from `bitvgg vectors`; without it, the bundle is the model alone",
    )
    contents = parser.add_mutually_exclusive_group()
    contents.add_argument(
        "--bitstream", type=Path, help=f"the overlay, with its .hwh beside it (default: {_BUILT_OVERLAY})"
    )
    contents.add_argument(
        "--model-only",
        action="store_true",
        help="leave out the overlay and the software, which the board has",
    )
    add_config_argument(parser)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("build/board"), metavar="DIR", help="default: %(default)s"
    )


def run(args: argparse.Namespace) -> Outcome:
    if args.bitstream and not args.vectors:
        raise BitvggError(
            "a bundle with an overlay needs VECTORS to validate it; `bitvgg vectors` writes them"
        )
    folder, config = args.output, named_config(args.config)
    bitstream = None if args.model_only or not args.vectors else args.bitstream or _BUILT_OVERLAY
    files = write_bundle(folder, model_path(args.model), config, args.vectors, bitstream)
    where = "it to the board" if bitstream else "its files to the board's folder that has the overlay"
    steps = ["sh install.sh"] if bitstream else []
    steps.append(
        f"bitvgg {f'validate {MODEL} {VECTORS}' if args.vectors else f'bench {MODEL}'} --backend pynq"
    )
    return Outcome(
        {"folder": str(folder), "config": config.name, "files": files},
        f"Wrote {folder}, compiled for the {config.name} engine. Copy {where}, and there, in that folder and"
        " in a root shell (sudo -i):" + "".join(f"\n  {step}" for step in steps),
    )
