"""`bitvgg rtl`: the engine as a folder of IP."""

import argparse
from pathlib import Path

from bitvgg_flow.design import Design
from bitvgg_flow.ip_folder import core_name, write_ip
from bitvgg_target.board import named_board
from bitvgg_target.config import named_config

from .arguments import add_board_argument, add_config_argument
from .printing import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write")
    add_config_argument(parser)
    add_board_argument(parser)


def run(args: argparse.Namespace) -> Outcome:
    design, board = Design(named_config(args.config)), named_board(args.board)
    files = write_ip(design, board, args.output)
    return Outcome(
        {
            "folder": str(args.output),
            "config": design.config.name,
            "board": board.name,
            "core": core_name(design),
            "files": files,
        },
        f"Wrote {args.output}: the {design.config.name} engine for the {board.name}. See its README.md.",
    )
