import json
import shlex
from pathlib import Path

import pytest

from bitvgg.cli.main import main
from support.colour_networks import litert_network, onnx_network, write_pictures


class Commands:
    def __init__(self, capsys):
        self.capsys = capsys

    def text(self, line):
        status, (out, err) = main(shlex.split(line)), self.capsys.readouterr()
        assert status == 0, err
        return out

    def __call__(self, line):
        return json.loads(self.text(f"{line} --json"))

    def refusal(self, line):
        status, (_, err) = main(shlex.split(line)), self.capsys.readouterr()
        assert (status, err.count("\n")) == (2, 1), err
        return err


@pytest.fixture
def bitvgg(tmp_path, monkeypatch, capsys):
    """Runs commands in a folder whose `data` has test pictures of each colour."""
    monkeypatch.chdir(tmp_path)
    write_pictures(Path("data/test"))
    return Commands(capsys)


@pytest.fixture(params=[onnx_network, litert_network], ids=["onnx", "litert"])
def network(request, tmp_path):
    return lambda *given, **named: request.param(tmp_path, *given, **named)
