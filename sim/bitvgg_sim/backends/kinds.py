"""The simulators, as `bitvgg` finds them through its entry point. Boards import this too, without extras."""

from functools import partial
from typing import Any

from bitvgg.backends import Backend, BackendKind
from bitvgg.backends.accelerator import Accelerator
from bitvgg_target.config import Config
from bitvgg_target.ecp5_board import DEFAULT_ECP5_CONFIG


def _verilator(config: Config) -> Backend:
    from .verilator_bus import connect

    return Accelerator(connect(config))


def _cocotb(config: Config) -> Backend:
    from .cocotb_bus import connect

    return Accelerator(connect(config))


def _pynq_sim(config: Config, **options: Any) -> Backend:
    from .pynq_device import connect

    return Accelerator(connect(config, **options))


def _c_sim(config: Config) -> Backend:
    from .c_host.backend import start

    return start(config)


def _soc_sim(config: Config, **options: Any) -> Backend:
    from .soc_bus import connect

    return Accelerator(connect(config, **options))


def _record_waveform(*details: Any) -> None:
    from .waveform import record_layer

    record_layer(*details)


_simulator = partial(BackendKind, is_simulator=True, record_waveform=_record_waveform)

# The fastest comes first: without `--backend`, a command takes the first that uses the options given.
KINDS = (
    _simulator("verilator", _verilator, ("config",)),
    _simulator("cocotb", _cocotb, ("config",)),
    _simulator("pynq-sim", _pynq_sim, ("config", "bitstream", "engine", "board")),
    _simulator("c-sim", _c_sim, ("config",)),
    _simulator("soc-sim", _soc_sim, ("config", "board"), default_config=DEFAULT_ECP5_CONFIG, on_ecp5=True),
)
