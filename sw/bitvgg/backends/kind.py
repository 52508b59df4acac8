"""What there is to know about a back end before it is started."""

from collections.abc import Callable
from dataclasses import dataclass

from .backend import Backend


@dataclass(frozen=True)
class BackendKind:
    """Its functions import what they need when they are called, so that listing the kinds needs no extra.

    Attributes:
        start: Takes, by keyword, those of `options` that were given, and `config` as a `Config`.
        options: The keywords of `open_backend` that it uses.
        default_config: The size that it simulates unless it is given one.
        on_ecp5: Whether its `board` is an ECP5 board, and not a Zynq board.
        images_per_call: Enough to spread the cost of a call, and few enough for a progress bar to move.
        record_waveform: A `validation.diagnosis.WaveformRecorder`, if it can show a mismatch that way.
    """

    name: str
    start: Callable[..., Backend]
    options: tuple[str, ...] = ()
    is_simulator: bool = False
    default_config: str = "full"
    on_ecp5: bool = False
    images_per_call: int = 8
    record_waveform: Callable[..., None] | None = None
