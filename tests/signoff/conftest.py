import pytest

from bitvgg_flow.design import Design
from bitvgg_sim.backends import verilator_bus
from bitvgg_sim.signoff.regression import starter
from bitvgg_sim.signoff.rig import Rig
from bitvgg_target.config import CONFIGS


@pytest.fixture(scope="session")
def tiny():
    return Design(CONFIGS["tiny"])


@pytest.fixture(scope="session")
def start(tiny):
    return starter([verilator_bus.build(tiny)])


@pytest.fixture
def rig(start):
    with Rig(start(1)) as rig:
        yield rig
