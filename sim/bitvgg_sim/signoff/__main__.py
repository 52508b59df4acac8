"""The sign-off gates. Each prints what it measured, and exits with 1 unless it holds."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from bitvgg.signals import stop_signals_interrupt
from bitvgg_flow.design import Design
from bitvgg_golden import BitvggError
from bitvgg_target.config import CONFIGS, named_config

from . import coverage, formal, four_state, mutation, netlists, regression, seed_choice
from .checks import GateResult


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return parse


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bitvgg_sim.signoff", description=__doc__)
    gates = parser.add_subparsers(dest="gate", required=True)
    random = gates.add_parser("random", help="random graphs against the golden model")
    random.add_argument("--count", type=_at_least(1), default=2000)
    random.add_argument("--first", type=_at_least(0), default=0, help="the first seed")
    replay = gates.add_parser("replay", help="one random graph again, with its files for `bitvgg validate`")
    replay.add_argument("seed", type=_at_least(0))
    for gate in (random, replay):
        gate.add_argument("--config", metavar="NAME|FILE", default="tiny")
    gates.add_parser("coverage", help="line, toggle and functional coverage of the quick suite")
    seeds = gates.add_parser(
        "seeds", help="choose the quick suite's seeds again, after a change to the generator"
    )
    seeds.add_argument("--count", type=_at_least(1), default=1000, help="how many to choose from")
    mutate = gates.add_parser("mutate", help="the share of planted faults that the quick suite catches")
    mutate.add_argument("--seed", type=_at_least(0), default=0, help="picks the mutants")
    mutate.add_argument("--only", nargs="+", default=[], metavar="NAME", help="run just these mutants")
    mutate.add_argument("--count", type=_at_least(1), help="run only the first so many")
    mutate.add_argument(
        "--compiler-tests", type=Path, metavar="FOLDER", help="also try the compiler's mutants on these tests"
    )
    for gate in (random, mutate):
        gate.add_argument("--jobs", type=_at_least(1), default=os.cpu_count() or 1)
    gates.add_parser("formal", help="proofs of the arithmetic, the addressing, the RAMs and the AXI shell")
    gates.add_parser("icarus", help="vectors on the RTL in four-state simulation")
    netlist = gates.add_parser("netlist", help="vectors on Yosys's netlists for the 7 series and the ECP5")
    netlist.add_argument("--family", choices=list(netlists.FAMILIES), help="just this one")
    return parser.parse_args()


def _run(args: argparse.Namespace) -> GateResult:
    tiny, folder = Design(CONFIGS["tiny"]), Path("build", args.gate)
    match args.gate:
        case "random":
            return regression.regress(
                named_config(args.config), range(args.first, args.first + args.count), args.jobs
            )
        case "replay":
            return regression.replay(named_config(args.config), args.seed, folder)
        case "coverage":
            return coverage.measure(tiny, folder)
        case "seeds":
            return seed_choice.choose(tiny.config, range(args.count))
        case "mutate":
            return mutation.mutate(
                tiny, args.seed, args.only, args.count, args.compiler_tests, args.jobs, folder
            )
        case "formal":
            return formal.prove_all(tiny, folder)
        case "icarus":
            return four_state.check_rtl(tiny)
        case _:
            return netlists.check_netlists(tiny, [args.family] if args.family else list(netlists.FAMILIES))


def main() -> int:
    try:
        with stop_signals_interrupt():
            verdict = _run(_parse())
    except BitvggError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print(str(stop) or "interrupted", file=sys.stderr)
        return 128 + getattr(stop, "number", signal.SIGINT)
    print(*verdict.figures, *(f"FAIL: {failure}" for failure in verdict.failures), sep="\n")
    print("FAIL" if verdict.failures else "PASS")
    return 1 if verdict.failures else 0


if __name__ == "__main__":
    sys.exit(main())
