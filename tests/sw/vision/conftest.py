import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from bitvgg import save_model
from support.scenes import colour_model


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "colours.bvgg"
    save_model(colour_model(), path)
    return path


@pytest.fixture
def shared_images():
    if "BITVGG_SHARED" not in os.environ:
        pytest.skip("BITVGG_SHARED is not set")
    return Path(os.environ["BITVGG_SHARED"]) / "images"


@pytest.fixture(scope="session")
def serving():
    """Runs the real command on a free loopback port, and gives its URL."""

    @contextmanager
    def start(*arguments):
        command = [sys.executable, "-m", "bitvgg", "serve", *map(str, arguments), "--port", "0"]
        environment = {name: value for name, value in os.environ.items() if name != "BITVGG_TOKEN"}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
            try:
                yield next(line.split()[2] for line in server.stderr if "serving" in line)
            finally:
                server.send_signal(signal.SIGTERM)
                complaints = server.communicate(timeout=60)[1]
            assert server.returncode == 0 and "Traceback" not in complaints, complaints

    return start
