import os
import subprocess
import sys
from unittest.mock import Mock

import nbformat
import pytest
from nbclient import NotebookClient

from bitvgg import save_model
from bitvgg.cli.main import main
from support.pynq_board import bundle_arguments, small_model


@pytest.fixture
def command(tmp_path):
    return bundle_arguments(tmp_path, small_model())


@pytest.fixture
def folder(command, tmp_path):
    assert main(command) == 0
    return tmp_path / "board"


def test_the_files_are_copied_unchanged(folder, tmp_path):
    for name in ("bitvgg.bit", "bitvgg.hwh", "model.bvgg", "vectors.bvec"):
        assert (folder / name).read_bytes() == (tmp_path / name).with_stem("mine").read_bytes()


def test_it_installs_offline_and_installs_nothing_else(folder, tmp_path):
    target = tmp_path / "installed"
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "PIP_TARGET": str(target), "PIP_COMPILE": "false"}
    subprocess.run(["sh", folder / "install.sh"], env=environment, check=True)
    assert all(path.name.startswith("bitvgg") or path.name == "bin" for path in target.iterdir())

    environment["PYTHONPATH"] = str(target)
    run = {"env": environment, "cwd": folder, "text": True}
    imported = subprocess.check_output([sys.executable, "-c", "import bitvgg; print(bitvgg.__file__)"], **run)
    assert imported.startswith(str(target))
    assert "PASS" in subprocess.check_output(
        [target / "bin/bitvgg", "validate", "model.bvgg", "vectors.bvec"], **run
    )
    assert "pynq-sim" in subprocess.check_output([target / "bin/bitvgg", "validate", "--help"], **run)


def test_the_notebook_runs_on_pynq_sim(folder):
    notebook = nbformat.read(folder / "bitvgg.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert cells[0].source == 'BACKEND = "pynq"\nCONFIG = "full"'
    cells[0].source = 'BACKEND = "pynq-sim"\nCONFIG = "tiny"'
    NotebookClient(notebook, timeout=600).execute(cwd=folder)
    outputs = [output for cell in cells for output in cell.outputs]
    printed = "".join(output.get("text", "") for output in outputs)
    assert printed.count(" 0 differ") == len(small_model().layers)
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2


def test_gathering_again_keeps_other_files_and_drops_older_wheels(folder, command):
    (folder / "cat.jpg").touch()
    (folder / "bitvgg-0.0.1-py3-none-any.whl").touch()
    assert main(command) == 0
    assert (folder / "cat.jpg").exists()
    assert len(list(folder.glob("*.whl"))) == 1


def test_a_folder_of_other_work_is_left_alone(command, tmp_path, capsys):
    trained = tmp_path / "board" / "model.bvgg"
    trained.parent.mkdir()
    trained.write_text("hours of training")
    assert main(command) == 2
    assert "holds other files" in capsys.readouterr().err
    assert trained.read_text() == "hours of training"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: save_model(small_model(2), folder / "mine.bvgg"), "made for another model"),
        (lambda folder: (folder / "mine.bit").unlink(), "`make bitstream` builds one"),
        (lambda folder: (folder / "mine.hwh").unlink(), "mine.hwh is missing"),
    ],
)
def test_bad_input_writes_nothing(command, tmp_path, capsys, spoil, message):
    spoil(tmp_path)
    assert main(command) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "board").exists()


def test_a_model_that_was_put_into_a_bundle_stays(folder, command, capsys):
    save_model(small_model(2), folder / "model.bvgg")
    before = (folder / "model.bvgg").read_bytes()
    assert main(command) == 2
    assert "no bundle put there" in capsys.readouterr().err
    assert (folder / "model.bvgg").read_bytes() == before
    assert main(["bundle", str(folder / "model.bvgg"), "-o", str(folder)]) == 0


@pytest.mark.parametrize("written", range(4))
@pytest.mark.parametrize("over_another", [False, True])
def test_an_interrupted_bundle_is_finished_by_its_rerun(
    command, tmp_path, monkeypatch, written, over_another
):
    folder = tmp_path / "board"
    monkeypatch.setattr("bitvgg.board.bundle.pack_wheel", lambda: ("bitvgg-0.whl", b""))
    if over_another:
        save_model(small_model(2), tmp_path / "other.bvgg")
        assert main(["bundle", str(tmp_path / "other.bvgg"), "-o", str(folder)]) == 0
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", Mock(side_effect=[*[None] * written, KeyboardInterrupt]))
        assert main(command) == 130
    # What `kill -9` leaves as well.
    (folder / ".0123456789abcdef.part").touch()
    assert main(command) == 0
    assert (folder / "model.bvgg").read_bytes() == (tmp_path / "mine.bvgg").read_bytes()
