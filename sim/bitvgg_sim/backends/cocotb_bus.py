"""The `cocotb` back end: the RTL in Verilator, with cocotbext-axi's models on its buses."""

import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import find_libpython
from cocotb_tools import config as cocotb_config

from bitvgg_flow.builds import verilate
from bitvgg_flow.design import TOP, Design
from bitvgg_golden import BitvggError
from bitvgg_target.config import Config

from .process_bus import ProcessBus
from .verilator_bus import BUS_RULES


def build(
    design: Design,
    top: str = TOP,
    parameters: Mapping[str, int] | None = None,
    *,
    internals: bool = False,
    traced: bool = False,
) -> Path:
    """Without `internals` only the top's own signals are visible, which leaves Verilator free to optimise."""
    libraries = cocotb_config.libs_dir
    flags = ["--vpi", "--timescale", "1ns/1ps", *(["--trace-vcd"] if traced else [])]
    flags += ["-LDFLAGS", f"'-Wl,-rpath,{libraries}' '-L{libraries}' -lcocotbvpi_verilator"]
    flags += [f"-G{name}={int(value)}" for name, value in sorted((parameters or {}).items())]
    with tempfile.TemporaryDirectory() as folder:
        visible = Path(folder, "visible.vlt")
        rule = f'public_flat_rw -module "{"*" if internals else top}" -var "*"'
        visible.write_text(f"`verilator_config\n{rule}\n", encoding="utf-8")
        main = cocotb_config.share_dir / "lib" / "verilator" / "verilator.cpp"
        return verilate(
            f"cocotb-{top}", design, top, flags, [visible, main, *(BUS_RULES if top == TOP else ())]
        )


def random_state_arguments(seed: int) -> list[str]:
    return ["+verilator+rand+reset+2", f"+verilator+seed+{seed}"]


def cocotb_environment(top: str, tests: str) -> dict[str, str]:
    """Makes a simulator that has cocotb loaded run the Python module `tests`, in this interpreter."""
    libpython = find_libpython.find_libpython()
    if not libpython:
        raise BitvggError(
            "cocotb needs a Python with a shared libpython; install one, or use --backend verilator"
        )
    return {
        **os.environ,
        "GPI_USERS": f"{libpython};{cocotb_config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in sys.path),
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": tests,
    }


def server_environment() -> dict[str, str]:
    """Makes it serve the driver."""
    return {
        **cocotb_environment(TOP, "bitvgg_sim.backends.cocotb_server"),
        "COCOTB_LOG_LEVEL": "WARNING",
        "COCOTB_REWRITE_ASSERTION_FILES": "",
    }


def start(design: Design, seed: int = 1) -> ProcessBus:
    environment = server_environment()
    return ProcessBus([build(design), *random_state_arguments(seed)], environment, seed)


def connect(config: Config) -> ProcessBus:
    return start(Design(config))
