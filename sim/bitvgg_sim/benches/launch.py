"""Runs a file of cocotb tests on one module, through cocotb-test and on a cached build."""

import json
import os
import re
import shutil
import signal
import tempfile
from collections.abc import Mapping
from dataclasses import asdict
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from xml.etree import ElementTree

import cocotb
from cocotb_test.simulator import Simulator

from bitvgg_flow.design import Design
from bitvgg_golden import BitvggError
from bitvgg_golden.errors import require
from bitvgg_golden.files import atomic_write, check_writable
from bitvgg_target.config import Config, named_config

from ..backends import cocotb_bus
from .common import CONFIG_VARIABLE

# Verilator takes a seed of zero to mean a new one each time.
_SEEDS = range(1, 2**31)


def run_bench(
    module: str,
    tests: str | Path,
    *,
    parameters: Mapping[str, int] | None = None,
    config: str | Config = "tiny",
    seed: int = 1,
    internals: bool = True,
    waveform: str | Path | None = None,
) -> list[str]:
    """Run the cocotb tests of the Python file `tests` on the Verilog `module`, and name those that passed.

    cocotb's log goes to the Python logger `cocotb`, and `COCOTB_TEST_FILTER` picks tests as usual. A bench on
    `bitvgg_top` runs under the bus rules.

    Args:
        parameters: The module's Verilog parameters.
        config: The engine's size, which sets the macros of `bitvgg_defs.vh` and the generated cores.
        seed: Of `cocotb.RANDOM_SEED`, Python's `random`, and the noise that registers and RAMs start with.
        internals: Signals at every depth can be read and written, as in `dut.lane[0].best`. Without it only
            the module's own can, which builds and runs faster.
        waveform: Gets a VCD of the whole run, also when a test fails.

    Raises:
        BitvggError: A test failed, none ran, or the RTL has no such module or parameter.
    """
    require(
        not cocotb.is_simulation,
        "run_bench was called as the simulator imported the bench;"
        ' call it from a pytest test, or under `if __name__ == "__main__":`',
    )
    require(seed in _SEEDS, f"the seed is {seed!r}; it must be from 1 to {_SEEDS[-1]:,}")
    design = Design(named_config(config) if isinstance(config, str) else config)
    _check_module(design, module, parameters or {})
    root, name = _import_place(Path(tests).absolute())
    if waveform:
        check_writable(waveform)
    executable = cocotb_bus.build(design, module, parameters, internals=internals, traced=bool(waveform))

    with tempfile.TemporaryDirectory(prefix="bitvgg-") as folder:
        results, recording = Path(folder, "results.xml"), Path(folder, "waveform.vcd")
        environment = cocotb_bus.cocotb_environment(module, name)
        environment |= {
            "PYTHONPATH": f"{root}{os.pathsep}{environment['PYTHONPATH']}",
            "COCOTB_RANDOM_SEED": str(seed),
            "COCOTB_RESULTS_FILE": str(results),
            "COCOTB_REWRITE_ASSERTION_FILES": Path(tests).name,
            CONFIG_VARIABLE: json.dumps(asdict(design.config)),
        }
        tracing = ["--trace", "--trace-file", str(recording)] if waveform else []
        try:
            _simulate([str(executable), *cocotb_bus.random_state_arguments(seed), *tracing], environment)
        finally:
            if waveform and recording.exists():
                with recording.open("rb") as source, atomic_write(waveform) as target:
                    shutil.copyfileobj(source, target)
        return _passed(results, f"{Path(tests).name} on {module}")


def _check_module(design: Design, module: str, parameters: Mapping[str, int]) -> None:
    text = "\n".join(path.read_text(encoding="utf-8", errors="replace") for path in design.sources)
    code = re.sub(r"//[^\n]*|/\*.*?\*/", "", text, flags=re.S)
    bodies = dict(re.findall(r"\bmodule\s+(\w+)(.*?)\bendmodule\b", code, re.S))
    if module not in bodies:
        # Every name has the prefix, so it says nothing of which was meant.
        names = {name.removeprefix("bitvgg_"): name for name in bodies}
        near = get_close_matches(str(module).removeprefix("bitvgg_"), names, n=1)
        hint = f"did you mean {names[near[0]]}?" if near else f"it has {', '.join(sorted(bodies))}"
        raise BitvggError(f"the RTL has no module {module!r}; {hint}")
    declarations = re.findall(r"\bparameter\b(.*?)(?=;|\)\s*\()", bodies[module], re.S)
    declared = re.findall(r"(\w+)\s*=(?!=)", ",".join(declarations))
    for name, value in parameters.items():
        require(
            name in declared, f"{module} has no parameter {name!r}; it has {', '.join(declared) or 'none'}"
        )
        require(
            isinstance(value, Integral) and -(2**31) <= value < 2**31,
            f"parameter {name} is {value!r}; it must be a 32-bit integer",
        )


def _import_place(path: Path) -> tuple[Path, str]:
    """The folder to import the file from, and its name there. A package's file is imported as part of it."""
    require(path.suffix == ".py" and path.is_file(), f"{path} is not a Python file")
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    parts = path.relative_to(root).with_suffix("").parts
    require(
        not re.search(r"[.,\s]", "".join(parts)),
        f"cocotb cannot import {path}: take the dots, commas and spaces out of its name",
    )
    return root, ".".join(parts)


class _Prebuilt(Simulator):
    """cocotb-test's own Verilator class would build again each time, and pass a bench that ran nothing."""

    def exit_gracefully(self, *details: object) -> None:
        if self.process:
            self.process.kill()
        raise KeyboardInterrupt


def _simulate(command: list[str], environment: dict[str, str]) -> None:
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    simulator = _Prebuilt(environment["COCOTB_TOPLEVEL"], environment["COCOTB_TEST_MODULES"], sim_build=".")
    simulator.env = environment
    try:
        simulator.execute([command])
    except SystemExit as stop:
        raise BitvggError(f"the simulator stopped; its log says why. {stop}") from None
    finally:
        for number, handler in handlers.items():
            if signal.getsignal(number) != handler:
                signal.signal(number, handler)


def _passed(results: Path, bench: str) -> list[str]:
    require(results.exists(), f"{bench} ran no test: it has no @cocotb.test(), or its log shows an error")
    cases = {case.attrib["name"]: case for case in ElementTree.parse(results).iter("testcase")}
    ran = {name: case for name, case in cases.items() if case.find("skipped") is None}
    failed = [
        ": ".join([name, *problem.get("message", "").splitlines()[:1]])
        for name, case in ran.items()
        for problem in (*case.findall("failure"), *case.findall("error"))
    ]
    require(not failed, f"{len(failed)} of {len(ran)} tests of {bench} failed. {'; '.join(failed)}")
    require(bool(ran), f"{bench} ran no test: every one was skipped or filtered out")
    return list(ran)
