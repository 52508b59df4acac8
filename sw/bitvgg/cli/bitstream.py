"""`bitvgg bitstream`: the whole system for an ECP5 board, built with Yosys and nextpnr."""

import argparse
import math
from dataclasses import asdict, replace
from pathlib import Path

from bitvgg_flow.design import Design
from bitvgg_flow.ecp5.bitstream import BITSTREAM, build_bitstream
from bitvgg_target.config import named_config
from bitvgg_target.ecp5_board import (
    DEFAULT_ECP5_BOARD,
    DEFAULT_ECP5_CONFIG,
    ECP5_BOARD_NAMES,
    named_ecp5_board,
)

from .arguments import add_config_argument
from .printing import Outcome, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    boards = f"{', '.join(ECP5_BOARD_NAMES)}, or a TOML file (default: %(default)s)"
    add("--board", metavar="NAME|FILE", default=DEFAULT_ECP5_BOARD, help=boards)
    add_config_argument(parser, default=DEFAULT_ECP5_CONFIG)
    add("--clock-mhz", type=float, metavar="MHZ", help="default: the board's")
    add(
        "-o", "--output", type=Path, metavar="DIR", default=Path("build/overlay"), help="default: %(default)s"
    )


def run(args: argparse.Namespace) -> Outcome:
    board = named_ecp5_board(args.board)
    if args.clock_mhz is not None:
        board = replace(board, clock_mhz=args.clock_mhz)
    layout = build_bitstream(Design(named_config(args.config)), board, args.output)
    bitstream, built = (
        args.output / BITSTREAM,
        f"{args.config} on the {board.name} at {board.clock_mhz:g} MHz",
    )
    if layout.meets_timing:
        verdict = f"PASS: {built} meets timing. Wrote {bitstream}"
    elif layout.hold_violations:
        verdict = (
            f"FAIL: {built} misses hold times, so there is no bitstream. Another clock gives another layout"
        )
    else:
        verdict = (
            f"FAIL: {built} misses timing, so there is no bitstream."
            f" This layout passes at CLOCK_MHZ={math.floor(layout.mhz)} (--clock-mhz)"
        )
    text = [
        table([layout.part, "used", "of"], [[name, *counts] for name, counts in layout.area.items()]),
        f"By nextpnr's timing, the clock may be {layout.mhz:.1f} MHz.\n"
        f"The longest path has {layout.logic_ns:.2f} ns of logic and {layout.routing_ns:.2f} ns of routing,\n"
        f"through {', '.join(layout.nets) or 'nets with no name'}",
        f"{verdict}. The reports are in {args.output / 'reports'}.",
    ]
    data = {
        "passed": layout.meets_timing,
        "config": args.config,
        "board": board.name,
        "clock_mhz": board.clock_mhz,
        "bitstream": str(bitstream) if layout.meets_timing else None,
        **asdict(layout),
    }
    return Outcome(data, "\n\n".join(text), layout.meets_timing)
