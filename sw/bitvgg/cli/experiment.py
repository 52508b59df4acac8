"""`bitvgg experiment`: reproduce one of the paper's experiments."""

import argparse
import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from bitvgg_golden.errors import require
from bitvgg_golden.files import atomic_write, check_writable
from bitvgg_golden.wording import counted

from ..backends import backend_kinds
from ..experiments import EXPERIMENTS
from ..experiments.budget import Budget, BudgetName
from ..experiments.sweep import TRIALS_FOLDER, VERSION, Results, Sweep, Trial, stored_results
from ..training.curves import save_figure
from .arguments import positive_int
from .printing import Outcome, table, warn

REDUCED_TEST_IMAGES = 1_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "\n".join(f"{name:16}{experiment.__doc__}" for name, experiment in EXPERIMENTS.items())
    parser.add_argument("name", type=str.lower, choices=EXPERIMENTS, metavar="NAME", help="listed below")
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("BITVGG_DATA", "data"),
        metavar="D",
        help="holds cifar10/, mnist/ and svhn/ (default: $BITVGG_DATA, or data)",
    )
    parser.add_argument(
        "-o", "--output", type=Path, default="runs/experiments", metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument(
        "--budget", type=str.lower, choices=get_args(BudgetName), default="reduced", help="default: reduced"
    )
    parser.add_argument("--shard", type=_shard, default=(1, 1), metavar="I/N", help="run part I of N, from 1")
    parser.add_argument(
        "--stored", type=Path, metavar="DIR", help="only report the trials in this folder; needs no data"
    )
    parser.add_argument(
        "--backend",
        type=str.lower,
        choices=list(backend_kinds()),
        help=f"for the device experiment (default: {Budget.backend})",
    )
    overrides = parser.add_argument_group("settings that override the budget")
    overrides.add_argument("--seeds", type=positive_int, default=3, metavar="N")
    overrides.add_argument("--epochs", type=positive_int, metavar="N")
    overrides.add_argument("--limit", type=positive_int, metavar="N", help="training images")
    overrides.add_argument("--test-limit", type=positive_int, metavar="N", help="test images")


def run(args: argparse.Namespace) -> Outcome:
    experiment = EXPERIMENTS[args.name]
    if args.backend and args.name != "device":
        warn(f"warning: --backend is not used by the {args.name} experiment; it is for device")
    training = {name: getattr(args, name) for name in ("epochs", "limit") if getattr(args, name)}
    trials = experiment.trials(Budget(args.budget, args.seeds, args.backend or Budget.backend, training))
    plot = args.output / f"{args.name}.png"
    for path in (plot, plot.with_suffix(".json")):
        check_writable(path, is_own=not path.is_symlink())
    results = _stored(args, trials) if args.stored else _measured(args, trials)
    progress = {"version": VERSION, "experiment": args.name, "trials": len(trials), "finished": len(results)}
    if len(results) < len(trials) and not args.stored:
        advice = f"Copy the other shards' files into {args.output / TRIALS_FOLDER} and run this again."
        return Outcome(progress, f"Finished {len(results)} of {len(trials)} trials. {advice}")

    report = experiment.report(results)
    data = {**progress, "table": [dict(zip(report.header, row, strict=True)) for row in report.rows]}
    save_figure(report.figure, plot)
    with atomic_write(plot.with_suffix(".json")) as file:
        file.write(json.dumps(data, indent=1).encode())
    return Outcome(data, f"{table(report.header, report.rows)}\nPlotted in {plot}.")


def _stored(args: argparse.Namespace, trials: Sequence[Trial]) -> Results:
    """Of the data sets that have all their trials."""
    require(
        args.shard == (1, 1) and not args.test_limit,
        "--stored measures nothing, so takes no --shard or --test-limit",
    )
    results = stored_results(args.stored, trials)
    missing = Counter(trial.data_set for trial in trials) - Counter(trial.data_set for trial, _ in results)
    lacks = f"{args.stored} lacks " + ", ".join(
        f"{counted(count, 'trial')} on {name}" for name, count in missing.items()
    )
    whole = [(trial, values) for trial, values in results if trial.data_set not in missing]
    require(whole, lacks)
    if missing:
        warn(f"warning: {lacks}; the report leaves that data out")
    return whole


def _measured(args: argparse.Namespace, trials: Sequence[Trial]) -> Results:
    for data_set in dict.fromkeys(trial.data_set for trial in trials):
        folder = args.data / data_set
        require(folder.is_dir(), f"{folder} is missing; run `bitvgg download {data_set} -o {folder}`")
    test_limit = args.test_limit or (REDUCED_TEST_IMAGES if args.budget == "reduced" else None)
    return Sweep(args.data, args.output, test_limit).run(trials, *args.shard)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N")
    return int(match[1]), int(match[2])
