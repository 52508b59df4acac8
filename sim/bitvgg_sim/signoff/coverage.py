"""Line, toggle and functional coverage of the quick suite, against their gates."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from bitvgg.runtime.errors import HardwareError
from bitvgg_flow.design import Design

from ..backends import verilator_bus
from ..backends.process_bus import ProcessBus
from .cases import Case
from .checks import CheckFailed, GateResult
from .plan import points_of
from .suite import quick_suite
from .waivers import WAIVED_LINES

TOGGLE_GATE = 0.90
# Wide enough for a tile and for the parameters. The RAMs' contents are left out.
_FLAGS = ("--coverage-line", "--coverage-toggle", "--coverage-user", "--coverage-max-width", "1024")
_COVER_POINTS = Path(__file__).parent / "hdl" / "cover_points.sv"


@dataclass(frozen=True)
class Point:
    """`kind` is line, toggle or user. A toggle is one bit going one way."""

    kind: str
    file: str
    line: int
    name: str
    hit: bool


class _SharedBus(ProcessBus):
    """One simulator for the whole suite, so that it writes its counts once."""

    def close(self) -> None:
        pass

    def start_afresh(self, seed: int) -> "_SharedBus":
        self.set_stalls(0)
        self.pulse_reset()
        return self


def measure(design: Design, folder: Path) -> GateResult:
    folder.mkdir(parents=True, exist_ok=True)
    counts = (folder / "coverage.dat").absolute()
    counts.unlink(missing_ok=True)
    simulator = verilator_bus.build(design, "coverage", _FLAGS, [_COVER_POINTS])
    bus = _SharedBus([simulator], {**os.environ, "BITVGG_SIM_COVERAGE": str(counts)})
    hit_by: dict[str, list[str]] = defaultdict(list)
    for check in tqdm(quick_suite(design.config), "coverage", unit="check", disable=None):
        try:
            check.run(bus.start_afresh)
        except (CheckFailed, HardwareError) as error:
            ProcessBus.close(bus)
            return GateResult([], [f"{check.name}: {error}"])
        if isinstance(check, Case):
            for name, hit in points_of(check).items():
                hit_by[name] += [str(check.seed)] if hit else []
    ProcessBus.close(bus)

    points = list(read_points(counts))
    hit_by |= {
        point.name.replace("_", " "): ["engine"] * point.hit for point in points if point.kind == "user"
    }
    plan = "".join(f"{name}: {' '.join(seeds) or 'MISSED'}\n" for name, seeds in hit_by.items())
    (folder / "plan.txt").write_text(plan, encoding="utf-8")
    return judge(design, points, {name: bool(seeds) for name, seeds in hit_by.items()})


def read_points(counts: Path) -> Iterator[Point]:
    for keys, count in re.findall(r"^C '(.*)' (\d+)$", counts.read_text(encoding="utf-8"), re.M):
        fields = dict(field.split("\x02") for field in keys.split("\x01")[1:])
        kind = "line" if fields["t"] == "branch" else fields["t"]
        yield Point(kind, Path(fields["f"]).name, int(fields["l"]), fields["o"], int(count) > 0)


def judge(design: Design, points: Sequence[Point], functional: dict[str, bool]) -> GateResult:
    by_hand = {path.name: path for path in design.sources if path.parent == design.folder}
    generated = {path.name for path in design.sources} - by_hand.keys()
    figures = [f"Functional points: {sum(functional.values())} of {len(functional)}"]
    failures = [f"functional point missed: {name}" for name, hit in functional.items() if not hit]

    lines = [point for point in points if point.kind == "line" and point.file in by_hand]
    missed = {
        (point.file, by_hand[point.file].read_text(encoding="utf-8").splitlines()[point.line - 1].strip())
        for point in lines
        if not point.hit
    }
    figures.append(f"Hand-written lines and branches: {_share(lines)}, {len(WAIVED_LINES)} waived")
    failures += [f"line missed: {file}: {text}" for file, text in sorted(missed - WAIVED_LINES.keys())]
    failures += [f"waiver not needed: {file}: {text}" for file, text in WAIVED_LINES.keys() - missed]
    if not lines:
        failures.append("no line was measured")

    for name, files in (("Hand-written", by_hand.keys()), ("Generated", generated)):
        toggles = [point for point in points if point.kind == "toggle" and point.file in files]
        figures.append(f"{name} toggles: {_share(toggles)}")
        if not toggles or sum(point.hit for point in toggles) < TOGGLE_GATE * len(toggles):
            failures.append(f"{name.lower()} toggles are under {TOGGLE_GATE:.0%}")
    return GateResult(figures, failures)


def _share(points: Sequence[Point]) -> str:
    hits = sum(point.hit for point in points)
    return f"{hits:,} of {len(points):,} ({hits / max(len(points), 1):.1%})"
