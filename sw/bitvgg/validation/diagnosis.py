"""What a mismatch leaves behind: the fewest images that show it, and a waveform."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bitvgg_golden import BitvggError, Model, Vectors, save_vectors
from bitvgg_golden.maps import Array
from bitvgg_target.config import Config

from ..backends import Backend
from ..backends.accelerator import Accelerator
from .comparison import IMAGES_PER_CALL, Mismatch, validate

WaveformRecorder = Callable[[Model, Config, Array, Mismatch, Path], None]


@dataclass
class Diagnosis:
    vectors: str | None = None
    images: int | None = None
    recurs: bool | None = None
    waveform: str | None = None
    problem: str | None = None

    def lines(self) -> list[str]:
        lines = []
        if self.vectors:
            images = "that image alone" if self.images == 1 else f"{self.images} images, ending with that one"
            again = "fails again" if self.recurs else "passed when run again, so the fault is intermittent"
            lines.append(f"Minimal vectors: {self.vectors} ({images}; it {again})")
        if self.waveform:
            lines.append(f"Waveform of that layer: {self.waveform}")
        if self.problem:
            lines.append(f"The diagnosis is incomplete: {self.problem}")
        return lines


def diagnose(
    backend: Backend, vectors: Vectors, first: Mismatch, stem: Path, record: WaveformRecorder | None
) -> Diagnosis:
    """A step that fails or is interrupted is only noted: the run has failed already."""
    found = Diagnosis()
    try:
        fewer, recurs = minimal_vectors(backend, vectors, first)
        save_vectors(fewer, f"{stem}.bvec")
        found = Diagnosis(f"{stem}.bvec", len(fewer.images), recurs)
        if record and isinstance(backend, Accelerator):
            record(backend.model, backend.config, fewer.images, first, Path(f"{stem}.vcd"))
            found.waveform = f"{stem}.vcd"
    except (BitvggError, OSError, MemoryError, KeyboardInterrupt) as error:
        found.problem = cause_of(error)
    return found


def cause_of(error: BaseException) -> str:
    return str(error) or ("interrupted" if isinstance(error, KeyboardInterrupt) else type(error).__name__)


def minimal_vectors(backend: Backend, vectors: Vectors, first: Mismatch) -> tuple[Vectors, bool]:
    """The fewest images, up to the first to differ, on which the back end fails again; and whether it did.

    More than one image means that the fault depends on what ran before.
    """
    # These reach back to the start of the call before the one that failed.
    most = min(first.image + 1, first.image % IMAGES_PER_CALL + IMAGES_PER_CALL + 1)
    for count in range(1, most + 1):
        chosen = slice(first.image + 1 - count, first.image + 1)
        fewer = Vectors(
            vectors.model_hash, vectors.images[chosen], [layer[chosen] for layer in vectors.outputs]
        )
        if validate(backend, fewer).mismatches:
            return fewer, True
    return fewer, False
