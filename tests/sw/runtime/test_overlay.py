"""What the board's bus accepts as an overlay, and how it shares the board."""

import fcntl
import os
import time
from pathlib import Path

import numpy as np
import pynq
import pytest
from pynq.pl_server import global_state

from bitvgg import BitvggError, open_backend
from bitvgg.backends.accelerator import Accelerator
from bitvgg.runtime.errors import HardwareError
from bitvgg.runtime.pynq_bus import PynqBus, pause
from bitvgg_sim.backends.stand_in_overlay import write_stand_in
from bitvgg_target.registers import Register
from support.pynq_board import is_right, small_model


def start(device, bitstream, model=None):
    """The board's own classes, with nothing overridden."""
    board = Accelerator(PynqBus(bitstream, device.pause))
    board.load(model or small_model())
    return board


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_configuration_and_clock_come_from_the_design(device, tmp_path):
    with start(device, write_stand_in(tmp_path / "fast.bit", 142_857, (7, 1))) as board:
        assert (board.config.name, board.clock_mhz) == ("tiny", 142.857)
        assert is_right(board)


def test_a_slower_clock_is_accepted_and_reported(device, tmp_path):
    with start(device, write_stand_in(tmp_path / "slow.bit", 100_000, (5, 4))) as board:
        assert board.clock_mhz == 50
        assert is_right(board)


def test_a_clock_that_differs_only_by_rounding_is_accepted(device, tmp_path):
    with start(device, write_stand_in(tmp_path / "kv.bit", 99_999, (5, 2))) as board:
        assert board.clock_mhz == 100


def test_a_faster_clock_is_refused(device, tmp_path):
    with pytest.raises(BitvggError, match="clock is 125 MHz, above the 100 MHz"):
        start(device, write_stand_in(tmp_path / "fast.bit", 100_000, (4, 2)))


@pytest.mark.parametrize(
    ("register", "message"),
    [
        (Register.IDENTITY, "its identity is 0x0000002a"),
        (Register.VERSION, "it holds engine version 42"),
        (Register.LANES, "lanes is 42; it must be"),
    ],
)
def test_a_bitstream_that_its_description_belies_is_refused(
    device, bitstream, monkeypatch, register, message
):
    read = device.read_register
    monkeypatch.setattr(device, "read_register", lambda at: 42 if at == register.offset else read(at))
    monkeypatch.setattr(device, "write_register", lambda *_: pytest.fail("wrote to an unknown design"))
    with pytest.raises(BitvggError, match=f"wrong bitstream: {message}"):
        start(device, bitstream)


def test_an_overlay_of_the_first_engine_is_to_be_rebuilt(device, bitstream, monkeypatch):
    read = device.read_register
    monkeypatch.setattr(device, "read_register", lambda at: 1 if at == Register.VERSION.offset else read(at))
    with pytest.raises(BitvggError, match=r"it holds engine version 1, .*; rebuild it with `make bitstream`"):
        start(device, bitstream)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda bit, hwh: bit.unlink(), "there is no bitstream at"),
        (lambda bit, hwh: bit.write_bytes(b""), "pynq cannot load"),
        (lambda bit, hwh: bit.write_bytes(bit.read_bytes()[:-2]), "pynq cannot load .* Invalid length"),
        (lambda bit, hwh: hwh.unlink(), "bitvgg.hwh is missing"),
        (lambda bit, hwh: hwh.write_bytes(hwh.read_bytes()[:300]), "bitvgg.hwh is damaged"),
        (lambda bit, hwh: edit(hwh, "bitvgg_top", "other_top"), "wrong bitstream: .* no bitvgg engines"),
    ],
)
def test_bad_files_are_refused_before_the_fpga_is_programmed(device, bitstream, damage, message):
    damage(bitstream, bitstream.with_suffix(".hwh"))
    with pytest.raises(BitvggError, match=message):
        start(device, bitstream)
    assert not device.timestamp


def test_the_engine_is_found_under_any_name_and_address(device, bitstream):
    edit(bitstream.with_suffix(".hwh"), 'engine"', 'bitvgg_top_0"')
    edit(bitstream.with_suffix(".hwh"), "0x4000", "0x43c0")
    with start(device, bitstream) as board:
        assert is_right(board)


def test_pynqs_cached_description_is_dropped_before_loading(device, bitstream, tmp_path, monkeypatch):
    monkeypatch.setattr(global_state, "STATE_DIR", str(tmp_path))
    earlier = global_state.GlobalState(bitfile_name=str(bitstream), active_name="", timestamp="")
    global_state.save_global_state(earlier)
    parse, cached = device.get_bitfile_metadata, [global_state.global_state_file_exists()]
    monkeypatch.setattr(
        device,
        "get_bitfile_metadata",
        lambda name: cached.append(global_state.global_state_file_exists()) or parse(name),
    )
    start(device, bitstream).close()
    assert cached == [True, False]


def test_the_last_overlays_buses_are_shut_down_before_it_is_replaced(
    device, bitstream, tmp_path, monkeypatch
):
    monkeypatch.setattr(global_state, "STATE_DIR", str(tmp_path))
    monkeypatch.setattr(global_state, "initial_global_state_file_boot_check", lambda: None)
    earlier = global_state.GlobalState(bitfile_name=str(bitstream), active_name="", timestamp="")
    earlier.add("shutdown_manager", 0x8000_0000)
    global_state.save_global_state(earlier)
    manager, mmap, download, seen = np.zeros(1, np.uint32), device.mmap, device.download, []
    monkeypatch.setattr(device, "mmap", lambda at, size: manager if at == 0x8000_0000 else mmap(at, size))
    monkeypatch.setattr(device, "shutdown", lambda: pynq.Device.shutdown(device))
    monkeypatch.setattr(device, "download", lambda *files: (seen.append(int(manager[0])), download(*files)))
    # This manager takes the request, and never answers.
    with pytest.warns(UserWarning, match="shutdown manager"):
        start(device, bitstream).close()
    assert seen == [1]


@pytest.mark.parametrize(
    "damage", [lambda old, state: old.unlink(), lambda old, state: state.write_text("{")]
)
def test_a_state_that_pynq_cannot_read_does_not_block_the_board(
    device, bitstream, tmp_path, monkeypatch, damage
):
    monkeypatch.setattr(global_state, "STATE_DIR", str(tmp_path))
    monkeypatch.setattr(global_state, "initial_global_state_file_boot_check", lambda: None)
    monkeypatch.setattr(device, "shutdown", lambda: pynq.Device.shutdown(device))
    old = write_stand_in(tmp_path / "old.bit")
    global_state.save_global_state(
        global_state.GlobalState(bitfile_name=str(old), active_name="", timestamp="")
    )
    damage(old, next(tmp_path.glob("*.json")))
    with start(device, bitstream) as board:
        assert is_right(board)


def test_pynq_writes_nothing_into_the_current_folder(device, bitstream, tmp_path, monkeypatch):
    download = device.download
    # As pynq 3.1's `_xrt_download` does.
    monkeypatch.setattr(
        device, "download", lambda *files: (Path("loaded.xclbin").write_text(""), download(*files))
    )
    monkeypatch.chdir(tmp_path)
    # Nobody can write a file of this name, not even root.
    Path("loaded.xclbin").mkdir()
    with start(device, Path(bitstream.name)) as board:
        assert is_right(board) and Path.cwd() == tmp_path


def test_opening_again_takes_the_board_over(device, bitstream):
    older = start(device, bitstream)
    with start(device, bitstream, small_model(2)) as newer:
        with pytest.raises(HardwareError, match="another overlay has been loaded"):
            is_right(older)
        older.close()
        assert is_right(newer)
    assert not device.buffers


def test_an_overlay_loaded_with_pynq_itself_is_noticed(device, bitstream):
    with start(device, bitstream) as board:
        pynq.Overlay(str(bitstream))
        with pytest.raises(HardwareError, match="another overlay has been loaded"):
            is_right(board)


def test_one_process_has_the_board_at_a_time(device, bitstream):
    # A lock belongs to the open file, so a second descriptor acts as another process would.
    other = os.open(device.folder, os.O_RDONLY)
    with start(device, bitstream), pytest.raises(BlockingIOError):
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
    fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
    with pytest.raises(BitvggError, match="another process has the board open"):
        start(device, bitstream)
    os.close(other)


def test_without_an_fpga_the_error_says_what_to_do(bitstream, monkeypatch):
    monkeypatch.delattr(pynq.Device, "_active_device", raising=False)
    monkeypatch.setattr(pynq.Device, "_devices", [], raising=False)
    with pytest.raises(BitvggError, match=r"pynq finds no FPGA.*sudo -i.*pynq-sim"):
        open_backend("pynq", small_model(), bitstream=bitstream)


@pytest.mark.parametrize("seconds", [50e-6, 2e-3])
def test_a_pause_is_never_short(seconds):
    started = time.perf_counter()
    pause(seconds)
    assert time.perf_counter() - started >= seconds
