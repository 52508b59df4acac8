import pytest

from bitvgg import open_backend
from bitvgg_sim.backends import verilator_bus
from bitvgg_sim.backends.pynq_device import SimulatedDevice
from bitvgg_sim.backends.stand_in_overlay import write_stand_in
from bitvgg_target.config import CONFIGS
from support.pynq_board import small_model


@pytest.fixture
def board():
    with open_backend("pynq-sim", small_model(), config="tiny") as backend:
        yield backend


@pytest.fixture
def device():
    """pynq's active device, with nothing loaded yet."""
    device = SimulatedDevice(verilator_bus.connect(CONFIGS["tiny"]))
    yield device
    device.close()


@pytest.fixture
def bitstream(tmp_path):
    return write_stand_in(tmp_path / "bitvgg.bit")
