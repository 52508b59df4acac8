"""`bitvgg compile`: the executable, with the C runtime and an example."""

import argparse
from pathlib import Path

from bitvgg_target.config import named_config

from ..backends.precompiled import compile_to_store
from ..c_runtime.folder import DEFAULT_NAME, check_name, write_folder
from ..shipped import load_model
from ..tails import tail_note, tail_operators
from .arguments import add_config_argument, add_model_argument
from .printing import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write")
    add_config_argument(parser)
    parser.add_argument(
        "--name", default=DEFAULT_NAME, help="of the model's files and C identifiers (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> Outcome:
    check_name(args.name)
    model, config = load_model(args.model), named_config(args.config)
    executable = compile_to_store(model, config)
    files = write_folder(args.output, model, executable, args.name, Path(args.model).name)
    cycles = executable.untraced.cycles
    return Outcome(
        {
            "folder": str(args.output),
            "config": config.name,
            "predicted_cycles": cycles,
            "files": files,
            "tail": tail_operators(model),
        },
        f"Wrote {args.output}: {args.name}.bvgx for the {config.name} engine, the C runtime, and example.c.\n"
        f"An image is predicted to take {cycles:,} cycles.{tail_note(model)}",
    )
