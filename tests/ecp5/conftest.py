import pytest

from bitvgg.runtime import serial_port
from bitvgg_flow.design import Design
from bitvgg_sim.backends.soc_bus import SimulatedBoard
from bitvgg_target.config import CONFIGS
from bitvgg_target.ecp5_board import named_ecp5_board


@pytest.fixture(autouse=True)
def simulators_pace(monkeypatch):
    """A simulated board is far slower than a real one, and has nothing left over from an earlier program."""
    monkeypatch.setattr(serial_port, "PATIENCE_SECONDS", 60)
    monkeypatch.setattr(serial_port, "_QUIET_SECONDS", 0.01)


@pytest.fixture
def simulated_board():
    board = SimulatedBoard(Design(CONFIGS["tiny"]), named_ecp5_board())
    yield board
    board.close()
