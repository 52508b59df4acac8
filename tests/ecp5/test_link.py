"""The serial code against the simulated system, over a cable that fails, and against other devices."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from bitvgg import BitvggError, open_backend
from bitvgg.runtime import serial_port
from bitvgg.runtime.errors import HardwareError
from bitvgg.runtime.serial_bus import connect
from bitvgg.runtime.serial_port import LinkError, SerialPort
from bitvgg_flow.design import Design
from bitvgg_golden import predict
from bitvgg_sim.backends.soc_bus import SimulatedBoard
from bitvgg_target.config import CONFIGS
from bitvgg_target.ecp5_board import named_ecp5_board
from bitvgg_target.serial_link import MEMORY_BASE
from support.cables import Cable, FarEnd
from support.networks import noise_for, small_model

BAUD = named_ecp5_board().baud
WORDS = np.random.default_rng(0).integers(0, 2**32, 300, np.uint32)
CHANGES = {
    "flipped": lambda byte: bytes([byte ^ 4]),
    "lost": lambda byte: b"",
    "doubled": lambda byte: bytes([byte, byte]),
}


@pytest.fixture
def cable(simulated_board):
    with Cable(simulated_board.device) as cable:
        yield cable


@pytest.mark.parametrize("adapters_error", [0.98, 1.02])
def test_words_cross_the_uarts_pins_at_the_boards_rate(adapters_error):
    board = named_ecp5_board()
    simulated = SimulatedBoard(Design(CONFIGS["tiny"]), board, uart_baud=board.baud * adapters_error)
    port = SerialPort(simulated.device, board.baud)
    assert port.memory_bytes == 32 * 2**20
    port.write(MEMORY_BASE, WORDS[:40])
    assert port.read(MEMORY_BASE, 40).tolist() == WORDS[:40].tolist()
    port.close()
    simulated.close()


# To the board: a command, a count, an address, data, and the next read. From it: data, and the checksum.
@pytest.mark.parametrize(
    ("direction", "after", "change"),
    [
        *(("to", after, "flipped") for after in (0, 1, 5, 6, 700, 1223)),
        *(("from", after, "flipped") for after in (0, 1199, 1203)),
        *((direction, 100, change) for direction in ("to", "from") for change in ("lost", "doubled")),
    ],
)
def test_one_bad_byte_anywhere_is_an_error_and_the_link_stays_down(cable, direction, after, change):
    port = SerialPort(cable.device, BAUD)
    port._port.timeout = 0.3
    cable.spoil(direction, after, CHANGES[change])
    port.write(MEMORY_BASE, WORDS)
    with pytest.raises(LinkError, match=r"bytes were .*lost.*check the cable"):
        port.read(MEMORY_BASE, len(WORDS))
    with pytest.raises(LinkError, match="open the back end again"):
        port.read(MEMORY_BASE, 1)
    port.close()


def test_a_corrupted_weight_gives_no_result_and_opening_again_mends_it(cable):
    model, images = small_model(), noise_for(small_model())
    cable.spoil("to", 1500, CHANGES["flipped"])
    with pytest.raises(LinkError, match="the checksums differ"):
        open_backend("serial", model, port=cable.device)
    with open_backend("serial", model, port=cable.device) as board:
        assert np.array_equal(board.predict(images), predict(model, images))


def test_weights_cross_once_and_a_pulled_cable_is_named(cable):
    model, images = small_model(), noise_for(small_model(), 1)
    with open_backend("serial", model, port=cable.device) as board:
        constants = len(board.executable.constants)
        assert cable.carried["to"] > constants
        board.predict(images)
        before = cable.carried["to"]
        board.load(replace(model, class_names=list("abcde")))
        assert np.array_equal(board.predict(255 - images), predict(model, 255 - images))
        assert cable.carried["to"] - before < constants / 4
        cable.spoil("to", 0, lambda byte: threading.Thread(target=cable.pull).start() or b"")
        with pytest.raises(LinkError, match="its cable is pulled"):
            board.predict(images)


def test_stray_writes_do_not_reach_the_sdrams_settings(simulated_board):
    port = SerialPort(simulated_board.device, BAUD)
    for page in range(0, 0x3000, 0x800):  # where LiteX puts its cores' registers
        port.write(page, np.zeros(4, np.uint32))
    port.write(MEMORY_BASE, WORDS[:4])
    assert port.read(MEMORY_BASE, 4).tolist() == WORDS[:4].tolist()
    port.close()


def test_a_port_has_one_user(simulated_board):
    port = SerialPort(simulated_board.device, BAUD)
    with pytest.raises(BitvggError, match="another program is using it"):
        SerialPort(simulated_board.device, BAUD)
    port.close()


def test_sdram_that_forgets_an_address_wire_is_named(simulated_board):
    bus = connect(simulated_board.device)
    # As a chip of half the size that the bitstream was built for.
    write = bus.port.write
    bus.port.write = lambda address, words: write(address & ~(1 << 24), words)
    with pytest.raises(HardwareError, match="SDRAM does not work"):
        bus.allocate(128, engine_writes=False)
    bus.close()


def test_sdram_that_is_full_is_named_and_freed_room_is_used_again(simulated_board):
    bus = connect(simulated_board.device)
    first = bus.allocate(20 * 2**20, engine_writes=True)
    with pytest.raises(BitvggError, match="32 MiB of SDRAM have no room"):
        bus.allocate(20 * 2**20, engine_writes=True)
    first.free()
    # What the engine may have written there is not what the host last sent.
    second = bus.allocate(256, engine_writes=False)
    bus.port.write(second.address, WORDS[:64])
    second.flush()
    assert second.address == first.address and not bus.port.read(second.address, 64).any()
    bus.close()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda data: b"", "nothing answers on"),
        (lambda data: data, "wrong bitstream: .* answered 02042400"),
        (lambda data: b"\xff" * 16 if data else b"", "wrong bitstream: .* answered ffffffff"),
        (lambda data: b"litex> ", "wrong bitstream: .* talks without being asked"),
    ],
    ids=["silence", "an echo", "another design's bridge", "a console"],
)
def test_anything_else_on_the_port_is_named_and_gets_no_write(monkeypatch, answer, message):
    monkeypatch.setattr(serial_port, "PATIENCE_SECONDS", 1)
    monkeypatch.setattr(serial_port, "_QUIET_SECONDS", 0.4)
    heard = bytearray()
    with (
        FarEnd(lambda data: heard.extend(data) or answer(data)) as far_end,
        pytest.raises(BitvggError, match=message),
    ):
        open_backend("serial", small_model(), port=far_end.device)
    assert heard in (b"", bytes.fromhex("020424000000"))


def test_a_wrong_port_is_named(tmp_path):
    (tmp_path / "file").write_text("mine")
    for port, message in [
        (None, "needs the board's port"),
        (tmp_path / "ttyUSB9", "cannot open .*ttyUSB9: no such file"),
        (tmp_path / "file", "does not work as a serial port"),
    ]:
        with pytest.raises(BitvggError, match=message):
            open_backend("serial", small_model(), port=port)
    assert (tmp_path / "file").read_text() == "mine"
