import os
from functools import cache
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def brevitas_case(tmp_path_factory):
    """From "cnv-w1a1", "cnv-w1a2" or "random-N" to the network, its QONNX file and the imported model."""
    from bitvgg.qonnx import import_model
    from support import brevitas_networks

    @cache
    def case(name):
        if name.startswith("cnv"):
            network = brevitas_networks.cnv(int(name[-1]))
        else:
            network = brevitas_networks.random_network(int(name.partition("-")[2]))
        path = brevitas_networks.export(network, tmp_path_factory.mktemp(name) / "network.onnx")
        return network, path, import_model(path, scale=1 / 255)

    return case


def _folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture
def zoo():
    """The folder of TFC networks from the QONNX model zoo."""
    return _folder("BITVGG_SHARED") / "qonnx"


@pytest.fixture
def mnist():
    return _folder("BITVGG_DATA") / "mnist"
