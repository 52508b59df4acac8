"""One validation, from the names of its files to its reports."""

from collections.abc import Callable
from pathlib import Path

from bitvgg_golden import Model, load_vectors, model_hash
from bitvgg_target.isa import ENGINE_VERSION

from ..backends import Backend
from ..backends.accelerator import Accelerator
from ..shipped import load_model
from ..tails import tail_operators
from .comparison import Report, validate
from .diagnosis import WaveformRecorder, cause_of, diagnose
from .report_files import ReportFiles
from .verdict import Hardware, Verdict


def run_validation(
    verdict: Verdict,
    open_backend: Callable[[Model], Backend],
    reports: ReportFiles,
    *,
    soak_seconds: float = 0,
    diagnosis_folder: Path | None = None,
    record_waveform: WaveformRecorder | None = None,
    on_mismatch: Callable[[], object] = lambda: None,
) -> None:
    """Check the model and the vectors that `verdict` names, and fill in the rest of it.

    A mismatch is in the reports, and `on_mismatch` has been called, before its diagnosis starts. The same
    holds for one that was found before the run broke off.
    """
    with reports.following(verdict):
        model = load_model(verdict.model)
        verdict.model_hash, verdict.tail = model_hash(model), tail_operators(model)
        vectors = load_vectors(verdict.vectors)
        vectors.check_made_for(model)
        with open_backend(model) as backend:
            if isinstance(backend, Accelerator):
                verdict.hardware = Hardware(
                    backend.config.name, ENGINE_VERSION, backend.clock_mhz, backend.load_cycles
                )
            begun: list[Report] = []
            try:
                verdict.report = validate(backend, vectors, soak_seconds, begun.append)
            except BaseException as error:
                if begun and begun[0].mismatches:
                    verdict.report, verdict.error = begun[0], cause_of(error)
                    on_mismatch()
                raise
            if first := verdict.report.first_mismatch:
                verdict.error = None
                reports.write(verdict)
                on_mismatch()
                stem = (diagnosis_folder or verdict.vectors.parent) / f"{verdict.vectors.stem}.mismatch"
                verdict.diagnosis = diagnose(backend, vectors, first, stem, record_waveform)
