"""Starts a back end by name."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Any

from bitvgg_golden import BitvggError, Model, predict, trace
from bitvgg_golden.maps import Array

from .backend import Backend

# Each module has `connect(config, bitstream) -> Bus`, and is imported only when it is asked for.
_BUS_MODULES = {
    "cocotb": "bitvgg_sim.backends.cocotb_bus",
    "verilator": "bitvgg_sim.backends.verilator_bus",
    "pynq-sim": "bitvgg_sim.backends.pynq_device",
    "pynq": "bitvgg.runtime.pynq_bus",
}
# Further arguments of `connect`, and the back ends that take them.
_OPTION_USERS = {"engine": ("pynq-sim", "pynq"), "board": ("pynq-sim",)}
BACKEND_NAMES = ("golden", *_BUS_MODULES, "c-sim")


class GoldenBackend(Backend):
    def load(self, model: Model) -> None:
        self.model = model

    def predict(self, images: Array) -> Array:
        return predict(self.model, images)

    def trace(self, images: Array) -> list[Array]:
        return trace(self.model, images)


def open_backend(
    name: str,
    model: Model,
    *,
    config: str | Path = "full",
    bitstream: str | Path | None = None,
    engine: str | None = None,
    board: str | Path | None = None,
) -> Backend:
    """Start a back end with `model` loaded.

    `config` is the size to simulate, by name or as a TOML file. A board reports its own, from the overlay
    `bitstream`, and `engine` names one of several in that. `board` is the one that `pynq-sim` stands for.
    """
    if name not in BACKEND_NAMES:
        raise BitvggError(f"unknown back end {name!r}; choose from {', '.join(BACKEND_NAMES)}")
    options = {key: value for key, value in (("engine", engine), ("board", board)) if value is not None}
    for key in options:
        if name not in _OPTION_USERS[key]:
            raise BitvggError(f"{key} is for {' and '.join(_OPTION_USERS[key])}, not for {name}")
    backend: Backend
    if name == "golden":
        backend = GoldenBackend()
    else:
        from bitvgg_target.config import named_config

        from .accelerator import Accelerator

        if name == "c-sim":
            backend = import_module("bitvgg_sim.backends.c_host.backend").start(named_config(config))
        else:
            module: Any = import_module(_BUS_MODULES[name])
            backend = Accelerator(module.connect(named_config(config), bitstream, **options))
    try:
        backend.load(model)
    except BaseException:
        backend.close()
        raise
    return backend
