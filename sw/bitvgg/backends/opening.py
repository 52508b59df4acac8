"""Starts a back end by name."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from bitvgg_golden import BitvggError, Model, predict, trace
from bitvgg_golden.maps import Array
from bitvgg_target.config import named_config

from .backend import Backend
from .kind import BackendKind

# Each entry point of this group names a sequence of `BackendKind`s.
ENTRY_POINT_GROUP = "bitvgg.backends"


class GoldenBackend(Backend):
    def load(self, model: Model) -> None:
        self.model = model

    def predict(self, images: Array) -> Array:
        return predict(self.model, images)

    def trace(self, images: Array) -> list[Array]:
        return trace(self.model, images)


def _start_pynq(**options: Any) -> Backend:
    from ..runtime.pynq_bus import connect
    from .accelerator import Accelerator

    return Accelerator(connect(**options))


def _start_serial(**options: Any) -> Backend:
    from ..runtime.serial_bus import connect
    from .accelerator import Accelerator

    return Accelerator(connect(**options))


_OWN_KINDS = {
    kind.name: kind
    for kind in (
        BackendKind("golden", GoldenBackend, images_per_call=256),
        BackendKind("pynq", _start_pynq, ("bitstream", "engine"), images_per_call=1024),
        BackendKind("serial", _start_serial, ("port", "board"), on_ecp5=True, images_per_call=32),
    )
}


@cache
def backend_kinds() -> Mapping[str, BackendKind]:
    """Every back end by name: the golden model, those that the entry points add, and the boards."""
    # Only bitvgg's own are read, since a search of every installed distribution is slow on a board.
    points = metadata.distribution("bitvgg").entry_points.select(group=ENTRY_POINT_GROUP)
    added = {kind.name: kind for point in points for kind in point.load()}
    return {"golden": _OWN_KINDS["golden"], **added, **_OWN_KINDS}


def backends_using(option: str) -> list[str]:
    return [name for name, kind in backend_kinds().items() if option in kind.options]


def open_backend(
    name: str,
    model: Model,
    *,
    config: str | Path | None = None,
    bitstream: str | Path | None = None,
    engine: str | None = None,
    board: str | Path | None = None,
    port: str | Path | None = None,
) -> Backend:
    """Start a back end with `model` loaded.

    `config` is the size to simulate, by name or as a TOML file: `full` by default, and `tiny` on `soc-sim`.
    A board reports its own, from the overlay `bitstream`, and `engine` names one of several in that. `board`
    is the one that `pynq-sim` or `soc-sim` stands for, or that `serial` finds on `port`.
    """
    if not (kind := _OWN_KINDS.get(name) or backend_kinds().get(name)):
        raise BitvggError(f"unknown back end {name!r}; choose from {', '.join(backend_kinds())}")
    config = kind.default_config if config is None else config
    given = {"config": config, "bitstream": bitstream, "engine": engine, "board": board, "port": port}
    for key in ("engine", "board", "port"):
        if given[key] is not None and key not in kind.options:
            raise BitvggError(f"{key} is for {', '.join(backends_using(key))}, not for {name}")
    options: dict[str, Any] = {key: given[key] for key in kind.options if given[key] is not None}
    if "config" in options:
        options["config"] = named_config(config)
    backend = kind.start(**options)
    try:
        backend.load(model)
    except BaseException:
        backend.close()
        raise
    return backend
