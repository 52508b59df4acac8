"""Imports every model in a folder, and compares each on the simulated RTL with its own runtime.

python sw/experiments/zoo.py FOLDER

The runtime checks each layer of the golden model, and its tail, on the import's generated inputs and on one
more: a photograph, if the model takes pictures. The RTL must then give the golden model's outputs for that.
"""

from __future__ import annotations

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bitvgg import BitvggError, open_backend, to_images
from bitvgg.backends.accelerator import Accelerator
from bitvgg.cli.import_ import read_network
from bitvgg.compiler.estimate import estimate
from bitvgg.importing import Imported, ImportOptions, convert
from bitvgg.outputs import listed
from bitvgg.progress import progress_bar
from bitvgg.samples import sample_images
from bitvgg.tails.process import RUNTIMES
from bitvgg_golden import predict, trace
from bitvgg_golden.maps import Array
from bitvgg_golden.wording import counted

SUFFIXES = (".onnx", ".tflite")
FLOAT_SAMPLES, OPEN_SIZE = 16, 160
HEADER = "| Model | Result | Tail | Cycles | Share of the peak |\n|---|---|---|--:|--:|"


@dataclass(frozen=True)
class ZooRow:
    result: str
    failed: bool = False
    tail: str = ""
    cycles: int | None = None
    peak_cycles: float = 0

    def line(self, name: str) -> str:
        speed = (f"{self.cycles:,}", f"{self.peak_cycles / self.cycles:.0%}") if self.cycles else ("", "")
        return f"| {' | '.join((f'`{name}`', self.result, self.tail, *speed))} |"


def tried(path: Path, config: str, traced: bool) -> ZooRow:
    try:
        imported = convert(read_network(path), ImportOptions(inputs=_float_samples(path)))
    except BitvggError as error:
        return ZooRow(f"Refused: {error}")
    try:
        return _compared(imported, config, traced)
    except BitvggError as error:
        return ZooRow(f"FAIL: {error}", failed=True)


def _float_samples(path: Path) -> Array | None:
    """Noise sets a float network's scales well enough to compare and to time it, though not to use it."""
    network = read_network(path)
    sizes = tuple(size or OPEN_SIZE for size in network.stated_sizes)
    network.forms(sizes, None, is_picture=False)
    if not network.is_float:
        return None
    return np.random.default_rng(0).integers(256, size=(FLOAT_SAMPLES, *sizes)).astype(np.float32)


def _compared(imported: Imported, config: str, traced: bool) -> ZooRow:
    model, probes = imported.model, imported.probes()
    # The first two are blank, and the fourth is faint noise.
    batch = sample_images(model, 1) if imported.meaning.convention else probes[3:4]
    if problem := imported.check(probes, batch).problem:
        raise BitvggError(problem)
    images = to_images(model, batch)
    with open_backend("verilator", model, config=config) as rtl:
        assert isinstance(rtl, Accelerator)
        pairs = list(zip(listed(rtl.predict(images)), listed(predict(model, images)), strict=True))
        cycles, peak_cycles = rtl.cycles, estimate(model, rtl.config).peak_cycles
        pairs += zip(rtl.trace(images), trace(model, images), strict=True) if traced else ()
    if wrong := sum(int(np.count_nonzero(ours != golden)) for ours, golden in pairs):
        raise BitvggError(f"{counted(wrong, 'value differs', 'values differ')} on the RTL")
    runtime = model.tail and (RUNTIMES[model.tail.runtime].title if model.tail.graph is not None else "NumPy")
    network = imported.network
    result = "Equal" if network.is_exact else "Quantized" if network.is_float else "Equal within rounding"
    return ZooRow(result, False, runtime or "", cycles, peak_cycles)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--config", default="full")
    parser.add_argument(
        "--layers", action="store_true", help="compare each layer on the RTL, in a second run"
    )
    args = parser.parse_args(argv)
    folder = args.folder.expanduser()
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())
    if not paths:
        parser.error(f"{folder} holds no {' or '.join(SUFFIXES)} file")
    print(HEADER, flush=True)
    rows = []
    with progress_bar(paths, unit="model", leave=False) as progress:
        for path in progress:
            progress.set_description(path.stem)
            rows.append(tried(path, args.config, args.layers))
            progress.write(rows[-1].line(str(path.relative_to(folder))))
            sys.stdout.flush()
    equal, failed = sum(row.cycles is not None for row in rows), sum(row.failed for row in rows)
    print(
        f"\n{'FAIL' if failed or not equal else 'PASS'}: {equal} equal, {failed} failed and"
        f" {len(rows) - equal - failed} refused. The cycles are simulated, on {args.config}."
    )
    return int(bool(failed or not equal))


if __name__ == "__main__":
    sys.exit(main())
