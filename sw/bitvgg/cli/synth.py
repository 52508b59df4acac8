"""`bitvgg synth`: area by block and the critical path, estimated by Yosys."""

import argparse
from dataclasses import asdict

from bitvgg_flow.design import Design
from bitvgg_flow.synthesis import FANOUT_BUDGET, LOGIC_DELAY_BUDGET_NS, synthesize
from bitvgg_target.board import Area, named_board
from bitvgg_target.config import named_config

from .arguments import add_board_argument, add_config_argument
from .printing import Outcome, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)
    add_board_argument(parser)


def run(args: argparse.Namespace) -> Outcome:
    board = named_board(args.board)
    result = synthesize(Design(named_config(args.config)), board)
    excesses = result.excesses(board.budget)
    blocks = sorted(result.blocks.items(), key=lambda block: -block[1].lut)
    areas = [*blocks, ("whole top", result.total), ("budget", board.budget), (board.part, board.chip)]
    path = [[f"{arrival:.2f}", cell, net] for arrival, cell, net in result.critical_path]
    verdict = (
        "FAIL: " + "; ".join(excesses)
        if excesses
        else f"PASS: {args.config} is within the budget of the {board.name}"
    )
    text = [
        table(["block", "LUT", "FF", "BRAM36", "DSP"], [_row(name, area) for name, area in areas]),
        f"Longest logic path: {result.logic_delay_ns:.2f} ns, unrouted (budget {LOGIC_DELAY_BUDGET_NS})",
        table(["ns", "cell", "input"], path),
        f"Widest net but the clock: {result.widest_nets[0][0]}, with {result.max_fanout} loads"
        f" (budget {FANOUT_BUDGET})",
        f"{verdict}. Estimated by {result.tool} in 7-series cells; Vivado has not placed or routed it.",
    ]
    data = {
        "config": args.config,
        "board": board.name,
        "estimated_by": result.tool,
        **asdict(result.total),
        "logic_delay_ns": result.logic_delay_ns,
        "max_fanout": result.max_fanout,
        "widest_nets": result.widest_nets,
        "blocks": {name: asdict(area) for name, area in blocks},
        "critical_path": result.critical_path,
        "over_budget": excesses,
    }
    return Outcome(data, "\n\n".join(text), passed=not excesses)


def _row(name: str, area: Area) -> list[object]:
    return [name, area.lut, area.ff, f"{area.bram36:6g}", area.dsp]
