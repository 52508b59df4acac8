"""`bitvgg validate`: a back end against test vectors, layer by layer."""

import argparse
import os
from functools import partial
from pathlib import Path

from ..backends import backend_kinds
from ..validation.report_files import ReportFiles
from ..validation.run import run_validation
from ..validation.verdict import Verdict
from .arguments import add_model_argument, positive_int
from .backend_options import BOARDS, HARDWARE, add_backend_arguments, backend_from
from .printing import Outcome, dimensions, table

_HARDWARE_OPTIONS = {"--max-cycles": HARDWARE, "--soak": HARDWARE, "--no-waveform": HARDWARE}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add = parser.add_argument
    add("vectors", type=Path, metavar="VECTORS", help="a file from `bitvgg vectors`")
    add_backend_arguments(parser, hardware_options=_HARDWARE_OPTIONS)
    add("--max-cycles", type=positive_int, metavar="N", help="fail if one image takes more cycles")
    add("--soak", type=positive_int, default=0, metavar="SECONDS", help="repeat for this long")
    add("--report", type=Path, metavar="FILE.html", help="write one self-contained page")
    add("--junit", type=Path, metavar="FILE.xml", help="write a JUnit test case a layer")
    add(
        "--diagnosis",
        type=Path,
        metavar="FOLDER",
        help="where a mismatch leaves its minimal vectors and its waveform (default: beside VECTORS)",
    )
    add("--no-waveform", action="store_true", help="skip the waveform, which needs a build of its own")


def on_bad_usage(argv: list[str]) -> None:
    """A command line that does not parse is a run that did not pass."""
    parser = argparse.ArgumentParser(add_help=False)
    for option in ("--report", "--junit"):
        parser.add_argument(option, type=Path, nargs="?")
    found, _ = parser.parse_known_args(argv)
    ReportFiles(found.report, found.junit).discard_earlier()


def run(args: argparse.Namespace) -> Outcome:
    kind = backend_kinds()[args.backend]
    verdict = Verdict(
        args.model,
        args.vectors,
        args.backend,
        simulated=args.backend not in BOARDS,
        config=args.config if kind.is_simulator else None,
        max_cycles=args.max_cycles,
        rtl=os.path.abspath(rtl) if kind.is_simulator and (rtl := os.environ.get("BITVGG_RTL")) else None,
    )
    run_validation(
        verdict,
        partial(backend_from, args),
        ReportFiles(args.report, args.junit),
        soak_seconds=args.soak,
        diagnosis_folder=args.diagnosis,
        record_waveform=None if args.no_waveform else kind.record_waveform,
        on_mismatch=lambda: print(_findings(verdict), flush=True),
    )
    text = "\n".join(verdict.diagnosis.lines()) if verdict.diagnosis else _findings(verdict)
    return Outcome(verdict.as_json(), text, verdict.passed)


def _findings(verdict: Verdict) -> str:
    return "\n".join([_table(verdict), "", *verdict.timing(), *verdict.findings()])


def _table(verdict: Verdict) -> str:
    assert verdict.report
    rows = [
        [name, dimensions(layer.shape), layer.values, layer.mismatches, _cycles(cycles)]
        for name, layer, cycles in verdict.report.rows
    ]
    return table(["layer", "output", "compared", "mismatches", "cycles"], rows)


def _cycles(cycles: int | None) -> int | str:
    return "" if cycles is None else cycles or "fused"
