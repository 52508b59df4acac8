"""The C runtime as 32-bit ARM code under qemu, on the simulated RTL: `make test-board`."""

import subprocess
from pathlib import Path

import pytest

from bitvgg import BitvggError, make_vectors
from bitvgg.runtime.errors import HardwareError
from bitvgg.validation.comparison import validate
from bitvgg_sim.backends.c_host.backend import start
from bitvgg_sim.backends.protocol import Fault
from bitvgg_target.executable_file import encode_executable
from support.board_pythons import arm_toolchain
from support.c_programs import STRICT, TINY, compiled, every_width_model, run_on_rtl, sources_in
from support.pynq_board import images_for, is_right, small_model, spilling_model

pytestmark = pytest.mark.slow

# The declarations of AMD's standalone libraries that the example's board uses.
STAND_IN_HEADERS = {
    "xil_io.h": "typedef uintptr_t UINTPTR; uint32_t Xil_In32(UINTPTR); void Xil_Out32(UINTPTR, uint32_t);",
    "xil_cache.h": "typedef intptr_t INTPTR; void Xil_DCacheFlushRange(INTPTR, uint32_t);"
    " void Xil_DCacheInvalidateRange(INTPTR, uint32_t);",
    "sleep.h": "void usleep(unsigned long);",
}


@pytest.fixture(scope="module")
def arm():
    return arm_toolchain((*STRICT, "-O2", "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"))


@pytest.mark.parametrize(("interrupts", "address_high"), [(False, 0), (True, 8)])
def test_vectors_pass_and_faults_are_named(arm, interrupts, address_high):
    with start(TINY, arm, interrupts) as backend:
        backend.bus.move_ddr(address_high)
        for model, count in ((every_width_model(), 5), (spilling_model(), 1), (small_model(), 2)):
            backend.load(model)
            assert validate(backend, make_vectors(model, images_for(model, count))).mismatches == 0
        backend.bus.set_faults(Fault.REFUSE_WRITES)
        with pytest.raises(HardwareError, match="DDR refused a write; the engine was reset"):
            is_right(backend)
        backend.bus.set_faults(Fault.NONE)
        assert is_right(backend)
        with pytest.raises(BitvggError, match="checksum does not match"):
            backend.load_bytes(encode_executable(backend.executable)[:-1])


def test_the_example_and_the_other_calls_pass(arm, tmp_path):
    compiled(tmp_path, small_model(2), "--name", "other")
    folder = compiled(tmp_path, small_model())
    status, printed = run_on_rtl(sources_in(folder, "example_board.c"), arm)
    assert status == 0 and "PASS" in printed
    calls = Path(__file__).parents[1] / "sw" / "c_runtime" / "calls.c"
    files = {**sources_in(folder, "example.c", "example_board.c"), calls.name: calls.read_text()}
    assert run_on_rtl(files, arm) == (0, "")


def test_the_zynq_board_compiles_against_stand_in_headers(arm, tmp_path):
    folder = compiled(tmp_path, small_model())
    for name, text in STAND_IN_HEADERS.items():
        (folder / name).write_text(text + "\n")
    options = ("-std=c99", "-DENGINE_BASE=0x40000000", "-DENGINE_MHZ=100", "-c", "example_board.c")
    subprocess.run([arm.compiler.path, *arm.flags, *options], cwd=folder, check=True)
