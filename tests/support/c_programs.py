"""Builds and runs C against the runtime, with every warning an error and the sanitizers on."""

from dataclasses import replace
from functools import cache

from bitvgg import save_model
from bitvgg.cli.main import main
from bitvgg_golden import Output
from bitvgg_sim.backends import verilator_bus
from bitvgg_sim.backends.c_host.build import Toolchain, build_program, host_compiler
from bitvgg_sim.backends.c_host.program import HostProgram
from bitvgg_sim.stimulus.architectures import LayerShape, random_model
from bitvgg_target.config import CONFIGS

TINY = CONFIGS["tiny"]
STRICT = ("-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")


@cache
def sanitized():
    return Toolchain(host_compiler(), (*STRICT, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"))


@cache
def every_width_model():
    """Its maps have each width of code, and end inside a word and inside a group. Two are outputs."""
    maps = [LayerShape("conv", channels, bits) for channels, bits in ((11, 1), (17, 2), (9, 4), (13, 8))]
    model = random_model((5, 4, 3), [*maps, LayerShape("pool"), LayerShape("fc", 19, 4), LayerShape("fc", 7)])
    return replace(model, outputs=[Output(7, "scores"), Output(3, "map")])


def compiled(place, model, *options, file="mine.bvgg"):
    """The folder that `bitvgg compile` writes under `place`, for the tiny engine."""
    save_model(model, place / file)
    assert main(["compile", str(place / file), "--config", "tiny", "-o", str(place / "c"), *options]) == 0
    return place / "c"


def sources_in(folder, *left_out):
    files = (path for path in sorted(folder.glob("*.[ch]")) if path.name not in left_out)
    return {path.name: path.read_text() for path in files}


def run_on_rtl(files, toolchain, interrupts=False):
    """The exit status and the output of that program, on the tiny engine."""
    command, simulator = build_program(files, toolchain), verilator_bus.connect(TINY)
    program = HostProgram(command, simulator, interrupts)
    try:
        return program.serve_to_end(), program.log.read_text()
    finally:
        program.close()
        simulator.close()
