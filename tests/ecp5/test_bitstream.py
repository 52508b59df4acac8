"""The boards' systems, and what the build makes of a layout. `make bitstream` itself has its own workflow."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from bitvgg import BitvggError
from bitvgg.cli.main import main
from bitvgg_flow.ecp5 import bitstream, routing
from bitvgg_flow.ecp5.system import DEVICE_FILE, SYSTEM, elaborated
from bitvgg_target import ecp5_board
from bitvgg_target.ecp5_board import ECP5_BOARD_NAMES, named_ecp5_board

SHIPPED = (Path(ecp5_board.__file__).with_name("boards") / "ecp5" / "ulx3s-85f.toml").read_text()


def board_file(folder, old, new):
    assert old in SHIPPED
    (folder / "mine.toml").write_text(SHIPPED.replace(old, new))
    return folder / "mine.toml"


@pytest.mark.parametrize("name", ECP5_BOARD_NAMES)
def test_every_board_elaborates_with_a_pin_for_every_port(name):
    folder = elaborated(named_ecp5_board(name))
    verilog = (folder / f"{SYSTEM}.v").read_text()
    ports = re.findall(r"(\w+),?\n", re.search(rf"module {SYSTEM} \(\n(.*?)\);", verilog, re.S)[1])
    located = set(re.findall(r'LOCATE COMP "(\w+)', (folder / f"{SYSTEM}.lpf").read_text()))
    assert set(ports) == located >= {"serial_rx", "serial_tx", "sdram_dq"}
    assert "bitvgg_top #(" in verilog


def test_another_board_is_one_small_file(tmp_path):
    folder = elaborated(named_ecp5_board(board_file(tmp_path, "85F", "45F")))
    flags = json.loads((folder / DEVICE_FILE).read_text())["flags"]
    assert flags == ["--45k", "--package", "CABGA381", "--speed", "6"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"radiona_ulx3s"', '"..os"', "must name a module of litex_boards.targets"),
        ("device =", "cpu_type =", "options has 'cpu_type'"),
        ("clock_mhz = 50", "clock_mhz = nan", "must be from 10 to 200"),
        ("2_000_000", "9600", "baud is 9600"),
        ("memory_bits", "bits", "unknown key 'bits'"),
        ('"radiona_ulx3s"', '"no_such_board"', "LiteX cannot make no_such_board"),
        ("memory_bits = 16", "memory_bits = 32", "the SDRAM of radiona_ulx3s has 16"),
    ],
)
def test_a_bad_board_file_is_refused_before_any_work(tmp_path, capsys, old, new, message):
    (tmp_path / "bitvgg.bit").write_text("earlier")
    assert main(["bitstream", "--board", str(board_file(tmp_path, old, new)), "-o", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err and (tmp_path / "bitvgg.bit").exists()


@pytest.fixture
def build(tmp_path, monkeypatch, capsys):
    """Runs the command with stand-ins for Yosys and nextpnr, which writes `log` and reaches `mhz`."""
    work = tmp_path / "work"
    work.mkdir()
    for name in ("netlist", "yosys.log", "ecppack.log"):
        (work / name).touch()
    for step in ("engine_netlist", "system_netlist"):
        monkeypatch.setattr(bitstream, step, lambda *arguments: work / "netlist")

    def run(mhz, log="Info: Routing complete.\n"):
        hops = [("clk-to-q", 0.5), ("routing", 3.0), ("logic", 1.0)]
        path = [{"type": kind, "delay": ns, "net": "a", "to": {"cell": "b"}} for kind, ns in hops]
        report = {
            "fmax": {"sys": {"achieved": mhz, "constraint": 50}, "other": {"achieved": 30, "constraint": 10}},
            "critical_paths": [{"from": "posedge sys", "to": "posedge sys", "path": path}],
            "utilization": {cell: {"used": 1, "available": 2} for cell in routing._RESOURCES},
        }

        def stand_in(program, arguments, log_file):
            log_file.write_text(log)
            (log_file.parent / routing.REPORT).write_text(json.dumps(report))
            (log_file.parent / routing.PACKED).write_text("frames")
            (log_file.parent / "system.config").touch()
            if "ERROR" in log:
                raise BitvggError("nextpnr failed")

        (work / "netlist").write_text(json.dumps({"modules": {SYSTEM: {"cells": {}}}}))
        monkeypatch.setattr(routing, "_run", stand_in)
        monkeypatch.setattr(routing, "cached_build", lambda *given: given[-1](routed) or routed)
        routed = tmp_path / "routed"
        routed.mkdir(exist_ok=True)
        status = main(["bitstream", "-o", str(tmp_path / "out")])
        return status, "".join(capsys.readouterr()), (tmp_path / "out" / "bitvgg.bit").exists()

    return run


def test_negative_slack_leaves_no_bitstream_and_names_the_clock_that_passes(build, tmp_path):
    status, text, written = build(50.0)
    assert (status, written) == (0, True) and "1.50 ns of logic and 3.00 ns of routing" in text
    status, text, written = build(49.99)
    assert (status, written) == (1, False) and "passes at CLOCK_MHZ=49" in text
    assert "49.99" in (tmp_path / "out/reports/report.json").read_text()


def test_a_missed_hold_time_leaves_no_bitstream(build):
    status, text, written = build(
        60, "Info: Routing complete.\nWarning: Hold/min time violation for clock 'sys'"
    )
    assert (status, written) == (1, False) and "misses hold times" in text


def test_a_size_that_fits_no_chip_is_refused_at_once(tmp_path, capsys):
    assert main(["bitstream", "--config", "full", "-o", str(tmp_path)]) == 2
    assert "no ECP5 has the multipliers for full" in capsys.readouterr().err


def test_an_engine_that_does_not_fit_is_told_what_it_lacks(build):
    log = "Info: \t  DP16KD: 100/ 208 48%\nInfo: \t  MULT18X18D:     202/    156   129%\nERROR: no room"
    status, text, written = build(0, log)
    assert (status, written) == (2, False) and "LFE5U-85F-6BG381C: it needs 202 multipliers of 156" in text


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        (["BOARD=ulx3s-85f"], '--board "ulx3s-85f" --config "tiny" -o'),
        (["BOARD=ULX3S-85F", "CONFIG=compact", "CLOCK_MHZ=40"], '--config "compact" --clock-mhz "40" -o'),
    ],
)
def test_make_builds_an_ecp5_board_without_vivado(settings, arguments):
    command = ["make", "--dry-run", "bitstream", "VIVADO=none", *settings]
    environment = {"PATH": os.environ["PATH"]}
    planned = subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment, text=True)
    assert arguments in " ".join(planned.replace("\\\n", "").split())


def test_a_command_for_zynq_boards_says_what_an_ecp5_board_is_for(tmp_path, capsys):
    assert main(["rtl", "--board", "ulx3s-85f", "-o", str(tmp_path / "ip")]) == 2
    assert "is an ECP5 board, which `bitstream`" in capsys.readouterr().err
