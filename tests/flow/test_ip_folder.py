"""`bitvgg rtl`: the folder stands alone."""

import json
import subprocess
import sys

import pytest

from bitvgg.cli.main import main
from bitvgg_flow import tools
from bitvgg_flow.design import Design, rtl_folder
from bitvgg_flow.ip_folder import BOARD_SCRIPT, board_script
from bitvgg_target.board import named_board
from bitvgg_target.config import named_config


@pytest.fixture
def write(tmp_path, capsys):
    def run(*options, folder=tmp_path / "ip"):
        status = main(["rtl", "-o", str(folder), "--json", *options])
        return status, json.loads(capsys.readouterr().out)

    return run


def fusesoc(folder, *arguments):
    return subprocess.run(
        [
            sys.executable,
            "-c",
            "from fusesoc.main import main; main()",
            "--cores-root",
            folder,
            "run",
            *arguments,
        ],
        cwd=folder.parent,
        env=tools.require(tools.VERILATOR).environment | {"HOME": str(folder.parent)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_the_fusesoc_core_lints_after_the_folder_has_moved_and_a_fault_fails_it(write, tmp_path):
    _, written = write("--config", "8x100x100")
    folder = (tmp_path / "ip").rename(tmp_path / "elsewhere")
    done = fusesoc(folder, "--target", "lint", written["core"])
    assert done.returncode == 0, done.stdout

    done = fusesoc(folder, "--target", "synth", "--setup", written["core"])
    assert done.returncode == 0, done.stdout
    project = "".join(path.read_text() for path in tmp_path.glob("build/*/synth/*.tcl"))
    assert "bitvgg.xdc" in project and named_board().part in project

    fifo = folder / "bitvgg_fifo.v"
    fifo.write_text(fifo.read_text().replace("endmodule", "wire idle;\nendmodule"))
    done = fusesoc(folder, "--target", "lint", written["core"])
    assert done.returncode != 0 and "idle" in done.stdout


def test_it_holds_the_simulated_files_and_the_board_and_nothing_of_an_earlier_size(write, tmp_path):
    folder = tmp_path / "ip"
    assert write("--config", "8x100x100")[0] == 0
    (folder / "notes.txt").write_text("mine")
    status, written = write("--config", "compact", "--board", "kv260")
    assert status == 0
    found = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    assert found == sorted([*written["files"], "notes.txt"])
    assert [path.name for path in (folder / "generated").iterdir()] == ["compact"]
    simulated, copy = Design(named_config("compact")), Design(named_config("compact"), folder)
    for ours, theirs in zip(
        [simulated.header, *simulated.sources], [copy.header, *copy.sources], strict=True
    ):
        assert ours.read_bytes() == theirs.read_bytes()
    assert "xck26" in (folder / "vivado/board.tcl").read_text()
    assert "-period 10.000 [get_ports aclk]" in (folder / "bitvgg.xdc").read_text()


def test_a_folder_of_other_files_is_left_alone(write, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    for folder, cause in ((tmp_path, "holds other files"), (tmp_path / "README.md", "is not a folder")):
        status, outcome = write(folder=folder)
        assert status == 2 and cause in outcome["error"]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_checkouts_board_script_is_the_default_boards():
    renew = f"copy {BOARD_SCRIPT} from a new `bitvgg rtl` folder"
    assert (rtl_folder() / BOARD_SCRIPT).read_text() == board_script(named_board()), renew
