"""The boards' files, each board on `pynq-sim`, and overlays of the user's own."""

from pathlib import Path

import pytest

from bitvgg import BitvggError, open_backend
from bitvgg.cli.main import main
from bitvgg_flow.design import Design
from bitvgg_flow.ip_folder import core_name
from bitvgg_sim.backends.stand_in_overlay import MODULE_REFERENCE, write_stand_in
from bitvgg_target.board import named_board
from bitvgg_target.config import CONFIGS
from support.pynq_board import bundle_arguments, is_right, small_model

SHIPPED = Path(__file__).parents[2] / "sw/bitvgg_target/boards"


def simulated(**options):
    return open_backend("pynq-sim", small_model(), config="tiny", **options)


@pytest.mark.parametrize(
    ("board", "machine", "mhz", "high"),
    [("pynq-z1", "armv7l", 100, 0), ("pynq-z2", "armv7l", 100, 0), ("KV260", "aarch64", 99.999, 8)],
)
def test_each_board_runs_the_driver_on_pynq(board, machine, mhz, high):
    with simulated(board=board) as backend:
        device = backend.bus.device
        assert is_right(backend, count=3) and is_right(backend, seed=1)
        assert (device.arch, backend.clock_mhz) == (machine, mhz)
        assert {buffer.ddr.address >> 32 for buffer in device.buffers} == {high}


def test_an_ultrascales_clock_is_checked_too(tmp_path):
    overlay = write_stand_in(tmp_path / "fast.bit", 100_000, (4, 2), "kv260")
    with pytest.raises(BitvggError, match=r"clock is 124\.999 MHz, above the 100 MHz"):
        simulated(board="kv260", bitstream=overlay)


def test_an_overlay_for_another_processor_is_refused(tmp_path):
    with pytest.raises(BitvggError, match="is for a zynq_ultra_ps_e, which the PYNQ-Z2 lacks"):
        simulated(bitstream=write_stand_in(tmp_path / "kria.bit", board="kv260"))


@pytest.mark.parametrize("core", [core_name(Design(CONFIGS["tiny"])), "user.org:user:bitvgg_top:1.0"])
def test_a_packaged_engine_is_found(tmp_path, core):
    with simulated(
        bitstream=write_stand_in(tmp_path / "mine.bit", engines={"bitvgg_top_0": core})
    ) as backend:
        assert is_right(backend)


@pytest.fixture
def two_engines(tmp_path):
    engines = {"left": MODULE_REFERENCE, "vision/right": core_name(Design(CONFIGS["tiny"]))}
    return write_stand_in(tmp_path / "two.bit", engines=engines)


@pytest.mark.parametrize(("name", "address"), [("left", 0x4000_0000), ("vision/right", 0x4000_1000)])
def test_one_of_several_engines_is_taken_by_name(two_engines, name, address):
    with simulated(bitstream=two_engines, engine=name) as backend:
        assert backend.bus.device.mapped_engine["phys_addr"] == address
        assert is_right(backend)


@pytest.mark.parametrize(
    ("name", "message"),
    [(None, "has 2 engines; pick one with --engine:"), ("right", "named 'right'; choose from")],
)
def test_the_driver_never_guesses_among_engines(two_engines, name, message):
    with pytest.raises(BitvggError, match=f"{message} left, vision/right"):
        simulated(bitstream=two_engines, engine=name)


def test_the_commands_pass_a_board_and_an_engine_on(tmp_path):
    files = bundle_arguments(tmp_path, small_model())[1:3]
    overlay = write_stand_in(
        tmp_path / "two.bit", board="kv260", engines=dict.fromkeys("ab", MODULE_REFERENCE)
    )
    options = ["--config", "tiny", "--board", "kv260", "--bitstream", str(overlay), "--engine", "b"]
    assert main(["validate", *files, *options, "--report", str(tmp_path / "report")]) == 0


def test_a_back_end_that_has_no_use_for_a_board_says_so():
    with pytest.raises(BitvggError, match="board is for pynq-sim, soc-sim, serial, not for verilator"):
        open_backend("verilator", small_model(), board="kv260")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"zynq-7000"', '"versal"', "processor is 'versal'; choose from zynq-7000, zynq-ultrascale"),
        ("S_AXI_HP0", "S_AXI_HP0_FPD", "memory_port is .*; choose from S_AXI_HP0, "),
        ("0x4000_0000", "0x4000_0010", "control_address is 0x40000010; it must be a multiple of 0x1000"),
        ("mib = 512", "mib = 500", "low_ddr_mib must be a power of two"),
        ("mib = 512", "mib = 512\nhigh_ddr_mib = 512", "high_ddr_mib .* a zynq-7000 has none"),
        ("clock_mhz = 100", "clock_mhz = 400", "clock_mhz is 400; it must be from 15.87 to 250"),
        ("clock_mhz = 100", "clock_mhz = nan", "clock_mhz is nan"),
        ("bram36 = 138", "bram36 = 141", "budget.bram36 must be from 0 to the chip's 140"),
        ("dsp = 210", "", "budget.dsp is missing"),
        ("xc7z020clg400-1", "[exit]", "part is .*; it may hold only"),
        ("PYNQ-Z2", "", "name is ''; it must be a line of text"),
        ("= 650", "= true", "settings.PCW_APU_PERIPHERAL_FREQMHZ is True; it must be text"),
    ],
)
def test_a_wrong_board_file_names_its_fault(tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text((SHIPPED / "pynq-z2.toml").read_text().replace(old, new))
    with pytest.raises(BitvggError, match=rf"mine\.toml: {message}"):
        named_board(tmp_path / "mine.toml")
