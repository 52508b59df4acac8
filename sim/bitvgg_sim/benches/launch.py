"""Runs a bench module through cocotb-test, on a cached build."""

from pathlib import Path

from cocotb_test.simulator import Simulator

from .. import cocotb_bus
from ..design import Design


class _Prebuilt(Simulator):
    """cocotb-test's own Verilator class would build again in every test's folder."""

    executable: Path

    def build_command(self) -> list[list[str]]:
        return [[str(self.executable), *self.plus_args]]


def run_bench(design: Design, top: str, module: str, folder: Path, seed: int = 1) -> Path:
    """Raises SystemExit if a test of the module fails. Returns the results file."""
    simulator = _Prebuilt(
        toplevel=top,
        module=f"{__package__}.{module}",
        sim_build=str(folder),
        seed=seed,
        plus_args=cocotb_bus.random_state_arguments(seed),
        extra_env={
            "BITVGG_SIM_CONFIG": design.config.name,
            "COCOTB_REWRITE_ASSERTION_FILES": "*/benches/*.py",
        },
    )
    simulator.executable = cocotb_bus.build(design, top)
    return Path(simulator.run())
