"""`bitvgg download`: fetch a data set from its publisher."""

import argparse
from pathlib import Path

from ..data.download import SOURCES, download
from .printing import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", type=str.lower, choices=SOURCES)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="default: data/NAME")
    parser.add_argument("--mirror", metavar="URL", help="fetch the same files from below this address")


def run(args: argparse.Namespace) -> Outcome:
    source, folder = SOURCES[args.name], args.output or Path("data", args.name)
    files = download(source, folder, args.mirror)
    return Outcome(
        {"folder": str(folder), "files": [str(path) for path in files]},
        f"{folder} holds {args.name}, and its checksums match. {source.terms}",
    )
