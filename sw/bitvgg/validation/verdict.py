"""What a validation checked and found. The text, the JSON, the page and the JUnit file all read it."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from bitvgg_golden.wording import counted

from ..tails import tail_lines
from .comparison import Report
from .diagnosis import Diagnosis

NO_HARDWARE = "no hardware was checked"


@dataclass(frozen=True)
class Hardware:
    """The engine, as it described itself."""

    config: str
    version: int
    clock_mhz: float
    load_cycles: int


@dataclass
class Verdict:
    """Filled in as the run goes. It does not pass until `error` is cleared, which is the last step.

    `config` is the engine that was asked for, where the back end offers a choice. `rtl` is the folder that
    `BITVGG_RTL` named, if that was simulated in place of bitvgg's own.
    """

    model: str
    vectors: Path
    backend: str
    simulated: bool
    config: str | None = None
    max_cycles: int | None = None
    rtl: str | None = None
    date: str = field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="seconds"))
    model_hash: str | None = None
    tail: list[str] = field(default_factory=list)
    hardware: Hardware | None = None
    report: Report | None = None
    diagnosis: Diagnosis | None = None
    error: str | None = "the run has not finished, or was killed"

    @property
    def title(self) -> str:
        return f"{Path(self.model).name} on {self.backend}"

    @property
    def cycles(self) -> int | None:
        return self.report.profile.cycles if self.report and self.report.profile else None

    @property
    def missed_gate(self) -> str | None:
        """How the cycle gate was missed, if it was."""
        if self.max_cycles is None:
            return None
        if self.cycles is None:
            limit = counted(self.max_cycles, "cycle")
            return f"the limit of {limit} was not checked: {self.backend} counted none"
        if self.cycles > self.max_cycles:
            return f"one image takes {self.cycles:,} cycles, over the limit of {self.max_cycles:,}"
        return None

    @property
    def passed(self) -> bool:
        return self.report is not None and not (self.error or self.report.mismatches or self.missed_gate)

    @property
    def provenance(self) -> dict[str, str]:
        if self.hardware:
            engine = f"{self.hardware.config}, version {self.hardware.version}"
        elif self.report:
            engine = f"none: {NO_HARDWARE}"
        else:
            engine = f"{self.config or 'none'} (not started)"
        return {
            "date": self.date,
            "model": self.model,
            "model_hash": self.model_hash or "not read",
            "vectors": str(self.vectors),
            "backend": self.backend,
            "engine": engine,
            **({"rtl": self._rtl_origin} if self.rtl else {}),
        }

    @property
    def _rtl_origin(self) -> str:
        return f"{self.rtl}, from BITVGG_RTL"

    def timing(self) -> list[str]:
        if self.cycles is None or not self.hardware:
            return []
        clock, source = self.hardware.clock_mhz, "simulated" if self.simulated else "measured on the board"
        return [
            f"One image: {self.cycles:,} cycles, {self.cycles / clock:,.1f} µs at {clock:g} MHz ({source})"
        ]

    def summary(self) -> list[str]:
        """The first line starts with PASS or FAIL, and PASS is nowhere in a run that failed."""
        return [*self.findings(), *(self.diagnosis.lines() if self.diagnosis else [])]

    def findings(self) -> list[str]:
        """All that is known before a diagnosis."""
        rtl = [f"RTL: {self._rtl_origin}"] if self.rtl else []
        return [*self._result(), *rtl, *tail_lines(self.tail)]

    def _result(self) -> list[str]:
        report = self.report
        if not report or (self.error and not report.mismatches):
            return [f"FAIL: {self.error}"]
        target = f"{self.backend} ({self.hardware.config if self.hardware else NO_HARDWARE})"
        rounds = f" × {report.rounds:,} rounds" if report.rounds > 1 else ""
        work = f"{counted(report.images, 'image')}{rounds}, {report.seconds:.1f} s"
        gate = [f"FAIL: {self.missed_gate}"] if self.missed_gate else []
        if report.mismatches:
            differ = f"FAIL: {counted(report.mismatches, 'value differs', 'values differ')} on {target}"
            first = f"First difference: {report.first_mismatch}"
            if self.error:
                return [differ, first, f"Then the run broke off: {self.error}"]
            return [f"{differ}; {work}", first, *gate]
        if gate:
            return [*gate, f"No value differs on {target}; {work}"]
        if not self.hardware:
            return [
                f"PASS: the vectors equal the golden model, but {NO_HARDWARE}; {work}",
                "To check the RTL, add --backend verilator; on a board, --backend pynq or serial",
            ]
        limit = f", within the limit of {self.max_cycles:,} cycles" if self.max_cycles else ""
        return [f"PASS: every layer on {target} equals the golden model, bit for bit{limit}; {work}"]

    def as_json(self) -> dict[str, Any]:
        report, hardware = self.report, self.hardware
        assert report
        profile, first = report.profile, report.first_mismatch
        return {
            "passed": self.passed,
            "verdict": self.summary()[0],
            "hardware_checked": hardware is not None,
            **self.provenance,
            "rtl": self.rtl,
            "tail": self.tail,
            "simulated": self.simulated,
            "config": hardware and hardware.config,
            "clock_mhz": hardware and hardware.clock_mhz,
            "images": report.images,
            "rounds": report.rounds,
            "seconds": report.seconds,
            "mismatches": report.mismatches,
            "untraced_mismatches": report.untraced_mismatches,
            "first_mismatch": first and asdict(first),
            "latency_cycles": self.cycles,
            "max_cycles": self.max_cycles,
            "within_max_cycles": None if self.max_cycles is None else not self.missed_gate,
            "load_cycles": hardware and hardware.load_cycles,
            "layers": [
                {
                    "name": layer.name,
                    "shape": layer.shape,
                    "values": layer.values,
                    "mismatches": layer.mismatches,
                    "cycles": profile and profile.layer_cycles[index],
                }
                for index, layer in enumerate(report.layers)
            ],
            "diagnosis": self.diagnosis and asdict(self.diagnosis),
        }
