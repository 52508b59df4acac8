"""Compiles C programs against the runtime and the simulated board."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bitvgg.c_runtime.folder import BOARD_HEADER, runtime_files
from bitvgg_flow import tools
from bitvgg_flow.builds import cached_build
from bitvgg_golden import BitvggError

from ..protocol import DDR_BYTES
from .calls import Command, HostCall

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Toolchain:
    """`flags` follow the compiler's name, and `runner` is what runs its programs, if they need one."""

    compiler: tools.Installed
    flags: Sequence[str] = ("-O2",)
    runner: Sequence[str | Path] = ()


def host_compiler() -> tools.Installed:
    """The one that Verilator builds with, so that `c-sim` needs nothing more."""
    verilator = tools.require(tools.VERILATOR)
    query = [str(verilator.path), "--getenv", "VERILATOR_ROOT"]
    root = subprocess.check_output(query, env=verilator.environment, text=True).strip()
    rules = Path(root, "include", "verilated.mk")
    if not (named := re.search(r"^CXX = (\S+)", rules.read_text(encoding="utf-8"), re.M)):
        raise BitvggError(f"{rules} names no compiler")
    # `tools.run` finds it beside Verilator, or on PATH.
    return tools.Installed(verilator.path.with_name(Path(named[1]).name), verilator.version)


def server_files() -> dict[str, str]:
    return {**runtime_files(), "server.c": (_HERE / "server.c").read_text(encoding="utf-8")}


def build_program(files: Mapping[str, str], toolchain: Toolchain) -> list[str | Path]:
    """The command that runs `files`, by name and text, linked with the simulated board."""
    board = [_HERE / "board.c", _HERE / "link.h", BOARD_HEADER]
    files = {**files, **{path.name: path.read_text(encoding="utf-8") for path in board}}
    numbers = {
        "DDR_BYTES": DDR_BYTES,
        **{f"CALL_{call.name}": call.value for call in HostCall},
        **{f"COMMAND_{command.name}": command.value for command in Command},
    }
    command = [toolchain.compiler.path.name, "-std=c99", *toolchain.flags, "-o", "program"]
    command += [f"-D{name}={value}" for name, value in numbers.items()]
    # A C++ driver takes only the next file as C.
    command += [word for name in files if name.endswith(".c") for word in ("-x", "c", name)]

    def make(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        tools.run(toolchain.compiler, command, folder / "build.log", folder)

    settings = [toolchain.compiler.version, *command, *files.values()]
    return [*toolchain.runner, cached_build("c-runtime", [], settings, make) / "program"]
