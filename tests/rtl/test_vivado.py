"""The Vivado scripts in tclsh. That finds wrong names and logic; it cannot show that Vivado accepts them."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from bitvgg.runtime.overlay_files import is_engine
from bitvgg_flow.design import TOP, Design, rtl_folder
from bitvgg_flow.ip_folder import core_name, write_ip
from bitvgg_target.board import BOARD_NAMES, HIGH_DDR_ADDRESS, named_board
from bitvgg_target.config import CONFIGS, named_config
from bitvgg_target.registers import ADDRESS_BITS

ROOT = Path(__file__).parents[2]
STAND_IN = Path(__file__).with_name("vivado_stand_in.tcl")
needs_tcl = pytest.mark.skipif(not shutil.which("tclsh"), reason="needs tclsh")

# The pins of AMD's cores, as the base overlays of the PYNQ-Z2 and the KV260 name them.
CLOCKS = {"processing_system7": {"FCLK_CLK0"}, "zynq_ultra_ps_e": {"pl_clk0"}}
INTERRUPTS = {"processing_system7": {"IRQ_F2P"}, "zynq_ultra_ps_e": {"pl_ps_irq0"}}
CLOCK_INPUTS = {
    "processing_system7": {"M_AXI_GP0_ACLK", "S_AXI_HP0_ACLK"},
    "zynq_ultra_ps_e": {"maxihpm0_lpd_aclk", "saxihp1_fpd_aclk"},
    "proc_sys_reset": {"slowest_sync_clk"},
    "axi_interconnect": {"ACLK", "S00_ACLK", "M00_ACLK"},
    TOP: {"aclk"},
}
RESET_INPUTS = {
    "proc_sys_reset": {"ext_reset_in"},
    "axi_interconnect": {"ARESETN", "S00_ARESETN", "M00_ARESETN"},
    TOP: {"aresetn"},
}
RESET_OUTPUTS = {
    "processing_system7": {"FCLK_RESET0_N"},
    "zynq_ultra_ps_e": {"pl_resetn0"},
    "proc_sys_reset": {"peripheral_aresetn", "interconnect_aresetn"},
}
MASTERS = {
    "processing_system7": {"M_AXI_GP0"},
    "zynq_ultra_ps_e": {"M_AXI_HPM0_LPD"},
    "axi_interconnect": {"M00_AXI"},
    TOP: {"m_axi"},
}
SLAVES = {
    "processing_system7": {"S_AXI_HP0"},
    "zynq_ultra_ps_e": {"S_AXI_HP1_FPD"},
    "axi_interconnect": {"S00_AXI"},
    TOP: {"s_axi"},
}
AXI_LITE_SIGNALS = "awvalid awready awaddr wvalid wready wdata bvalid bready bresp"
AXI_LITE_SIGNALS += " arvalid arready araddr rvalid rready rdata rresp"


@dataclass
class Build:
    status: int
    output: str
    folder: Path
    log: list

    def calls(self, command):
        return [call[1:] for call in self.log if call[0] == command]

    def setting(self, cell, name):
        return {(target, key): value for target, key, value in self.calls("set_property")}[cell, name]

    def pins(self, names_by_type):
        types = {call[-1]: call[-2].split(":")[2] if ":" in call[-2] else call[-2] for call in self.cells}
        return sorted(f"{cell}/{pin}" for cell, kind in types.items() for pin in names_by_type.get(kind, ()))

    @property
    def cells(self):
        return self.calls("create_bd_cell")


@pytest.fixture
def vivado(tmp_path):
    """Runs a script, or given none, `make overlay` with these settings."""
    program, folder, calls = tmp_path / "vivado", tmp_path / "an overlay", tmp_path / "calls"
    program.write_text(f'#!/bin/sh\nexec tclsh "{STAND_IN}" "$@"\n')
    program.chmod(0o755)

    def run(*words, script=None, answers="", **environment):
        calls.write_text("")
        environment |= {"CALLS": calls, "ANSWERS": answers, "PATH": os.environ["PATH"]}
        if script:
            command = [program, "-mode", "batch", "-source", script, "-tclargs", *words, folder]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
        else:
            this_python = ("SIM_ENV=", f"BITVGG={sys.executable} -m bitvgg")
            done = make(
                "overlay", f"VIVADO={program}", f"OVERLAY={folder}", *this_python, *words, **environment
            )
        log = [line.split("\t") for line in calls.read_text().splitlines()]
        return Build(done.returncode, done.stdout + done.stderr, folder, log)

    return run


@pytest.fixture(scope="module")
def ip_folders(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(f"ip for {name}") for name in BOARD_NAMES}
    for name, folder in folders.items():
        write_ip(Design(CONFIGS["full"]), named_board(name), folder)
    return folders


@pytest.fixture
def build(vivado, ip_folders):
    def run(board="pynq-z2", mhz="default", answers=""):
        return vivado(ip_folders[board], mhz, script=ip_folders[board] / "vivado/build.tcl", answers=answers)

    return run


def make(*arguments, **environment):
    """Apart from any make that runs the tests, and from its settings."""
    environment = {"PATH": os.environ["PATH"], **environment}
    return subprocess.run(
        ["make", "-s", *arguments], cwd=ROOT, env=environment, capture_output=True, text=True
    )


def top_source():
    return (rtl_folder() / f"{TOP}.v").read_text()


def test_without_vivado_the_target_says_so_in_one_line():
    done = make("bitstream", "VIVADO=no-such-vivado")
    assert done.returncode == 2
    (line,) = (done.stdout + done.stderr).splitlines()
    assert "Vivado 2022.1 or 2024.1 is needed" in line


def test_the_top_has_what_a_module_reference_infers_its_interfaces_from():
    ports = set(re.findall(r"(?:input|output) +wire +(?:\[.*?\] )?(\w+)", top_source()))
    assert {port for port in ports if not port.startswith(("s_axi_", "m_axi_"))} == {"aclk", "aresetn", "irq"}
    assert {f"{bus}_{name}" for bus in ("s_axi", "m_axi") for name in AXI_LITE_SIGNALS.split()} <= ports
    assert {"m_axi_awlen", "m_axi_arlen", "m_axi_wlast", "m_axi_rlast"} <= ports
    assert "ASSOCIATED_BUSIF s_axi:m_axi, ASSOCIATED_RESET aresetn" in top_source()


def test_the_master_declares_the_bursts_that_it_makes():
    (declared,) = re.findall(r'X_INTERFACE_PARAMETER = "(.*)" \*\)\n +output wire +m_axi_', top_source())
    reader, writer = ((rtl_folder() / f"bitvgg_axi_{half}.v").read_text() for half in ("reader", "writer"))
    last_beat = re.search(r"\[ *(\d+):0\] load_last_beat", reader)
    assert dict(setting.split() for setting in declared.split(",")) == {
        "NUM_READ_OUTSTANDING": re.search(r"OUTSTANDING = (\d+)", reader)[1],
        "NUM_WRITE_OUTSTANDING": re.search(r"OUTSTANDING = (\d+)", writer)[1],
        "MAX_BURST_LENGTH": str(2 << int(last_beat[1])),
        "SUPPORTS_NARROW_BURST": "0",
    }


@needs_tcl
@pytest.mark.parametrize("config", CONFIGS)
def test_a_checkout_builds_the_files_that_are_simulated(vivado, config):
    done, design = vivado(config, "100", script=rtl_folder() / "vivado/build.tcl"), Design(CONFIGS[config])
    assert done.status == 0, done.output
    *added, wrapper = [Path(name) for call in done.calls("add_files") for name in call]
    assert added == [path.resolve() for path in (*design.sources, design.header)]
    assert done.setting("", "top") == wrapper.stem
    assert done.setting("", "include_dirs").strip("{}") == str(design.include_folder.resolve())
    assert done.calls("create_project") == [["xc7z020clg400-1"]]
    assert done.setting("ps", "CONFIG.PCW_PRESET_BANK0_VOLTAGE") == "LVCMOS 3.3V"
    assert done.calls("assign_bd_address")[0][1] == "0x40000000"
    for name in ("bitvgg.bit", "bitvgg.hwh", "reports/timing.rpt", "reports/utilization.rpt"):
        assert (done.folder / name).is_file()


@needs_tcl
def test_make_takes_a_size_and_a_board_from_files(vivado, tmp_path):
    size, board = tmp_path / "my size.toml", tmp_path / "my board.toml"
    size.write_text("lanes = 16\nmap_depth = 1000\nweight_depth = 100\n")
    changes = {
        "HP0": "HP2",
        "GP0": "GP1",
        "0x4": "0x8",
        "PYNQ": "Zoë's [exit] $board",
        "clg400": "clg484",
        "clock_mhz = 100": "clock_mhz=125",
    }
    text = (ROOT / "sw/bitvgg_target/boards/pynq-z1.toml").read_text()
    board.write_text(re.sub("|".join(changes), lambda found: changes[found[0]], text), encoding="utf-8")
    done, design = vivado(f"CONFIG={size}", f"BOARD={board}", LC_ALL="C.UTF-8"), Design(named_config(size))
    assert done.status == 0, done.output
    assert "Zoë's [exit] $board-Z1, at 125 MHz" in done.output
    *added, _ = [Path(name).read_bytes() for call in done.calls("add_files") for name in call]
    assert added == [path.read_bytes() for path in (*design.sources, design.header)]
    assert done.calls("create_project") == [["xc7z020clg484-1"]]
    assert done.setting("engine", "CONFIG.CLOCK_KHZ") == "125000"
    assert [
        done.setting("ps", f"CONFIG.PCW_USE_{port}") for port in ("M_AXI_GP0", "M_AXI_GP1", "S_AXI_HP2")
    ] == ["0", "1", "1"]
    assert [(call[1], call[6]) for call in done.calls("assign_bd_address")] == [
        ("0x80000000", "engine/s_axi/reg0"),
        ("0x0", "ps/S_AXI_HP2/HP2_DDR_LOWOCM"),
    ]


@needs_tcl
def test_it_follows_the_simulators_to_another_copy_of_the_rtl(vivado, tmp_path):
    copy = shutil.copytree(rtl_folder(), tmp_path / "my rtl")
    (copy / "bitvgg_fifo.v").write_text("// mine")
    for done in (
        vivado(BITVGG_RTL=copy),
        vivado("full", "100", script=rtl_folder() / "vivado/build.tcl", BITVGG_RTL=copy),
    ):
        added = [Path(name).read_text() for name in done.calls("add_files")[0]]
        assert added == [path.read_text() for path in sorted(copy.glob("*.v"))]


@needs_tcl
@pytest.mark.parametrize("board", BOARD_NAMES)
def test_every_pin_that_it_names_exists_and_every_input_is_driven_once(build, board):
    done = build(board)
    assert done.status == 0, done.output
    wires, (clock,) = done.calls("connect_bd_net"), done.pins(CLOCKS)
    wires.remove(["engine/irq", *done.pins(INTERRUPTS)])
    assert sorted(sink for source, sink in wires if source == clock) == done.pins(CLOCK_INPUTS)
    resets = [(source, sink) for source, sink in wires if source != clock]
    assert sorted(sink for _, sink in resets) == done.pins(RESET_INPUTS)
    assert sorted({source for source, _ in resets}) == done.pins(RESET_OUTPUTS)

    buses = dict(done.calls("connect_bd_intf_net"))
    if board != "kv260":
        assert (buses.pop("DDR"), buses.pop("FIXED_IO")) == ("ps/DDR", "ps/FIXED_IO")
    assert (sorted(buses), sorted(buses.values())) == (done.pins(MASTERS), done.pins(SLAVES))
    ports = named_board(board)
    for master, slave in (
        (f"ps/{ports.control_port}", "engine/s_axi"),
        ("engine/m_axi", f"ps/{ports.memory_port}"),
    ):
        assert buses[buses[master].replace("S00", "M00")] == slave


@needs_tcl
@pytest.mark.parametrize(
    ("board", "registers", "ddr", "width"),
    [
        ("pynq-z1", 0x4000_0000, {"S_AXI_HP0/HP0_DDR_LOWOCM": (0, 2**29)}, "PCW_S_AXI_HP0_DATA_WIDTH"),
        ("pynq-z2", 0x4000_0000, {"S_AXI_HP0/HP0_DDR_LOWOCM": (0, 2**29)}, "PCW_S_AXI_HP0_DATA_WIDTH"),
        (
            "kv260",
            0x8000_0000,
            {"SAXIGP3/HP1_DDR_LOW": (0, 2**31), "SAXIGP3/HP1_DDR_HIGH": (HIGH_DDR_ADDRESS, 2**31)},
            "PSU__SAXIGP3__DATA_WIDTH",
        ),
    ],
)
def test_the_driver_will_find_the_engine_and_the_engine_all_of_ddr(build, board, registers, ddr, width):
    done = build(board)
    (reference,) = [call[-2] for call in done.cells if "-reference" in call]
    assert f"module {reference} " in top_source()
    assert is_engine(f"xilinx.com:module_ref:{reference}:1.0")
    ranges = {
        (call[5], call[6]): (int(call[1], 16), int(call[3], 16)) for call in done.calls("assign_bd_address")
    }
    assert ranges == {
        ("ps/Data", "engine/s_axi/reg0"): (registers, 2**ADDRESS_BITS),
        **{("engine/m_axi", f"ps/{segment}"): span for segment, span in ddr.items()},
    }
    assert f"[{int(done.setting('ps', f'CONFIG.{width}')) - 1}:0] m_axi_rdata" in top_source()
    for cell, name, _ in done.calls("set_property"):
        assert cell != "engine" or f"parameter {name.removeprefix('CONFIG.')} " in top_source()


@needs_tcl
@pytest.mark.parametrize(
    ("mhz", "divisor"),
    [("100", 10), ("110", 10), ("90.91", 11), ("111.1", 9), ("142.857", 7), ("250", 4), ("15.87", 63)],
)
def test_the_clock_is_the_fastest_that_the_board_has_and_the_engine_is_told_it(build, mhz, divisor):
    done = build(mhz=mhz)
    assert done.status == 0, done.output
    assert done.setting("ps", "CONFIG.PCW_IOPLL_CTRL_FBDIV") == "20"
    divisors = [done.setting("ps", f"CONFIG.PCW_FCLK0_PERIPHERAL_DIVISOR{n}") for n in (0, 1)]
    assert divisors == [str(divisor), "1"]
    assert done.setting("engine", "CONFIG.CLOCK_KHZ") == str(round(1e6 / divisor))

    done = build("kv260", mhz)
    assert done.status == 0, done.output
    assert done.setting("", "BOARD_PART") == "xilinx.com:kv260_som:part0:1.4"
    assert done.setting("ps", "CONFIG.PSU__CRL_APB__PL0_REF_CTRL__SRCSEL") == "IOPLL"
    assert abs(int(done.setting("engine", "CONFIG.CLOCK_KHZ")) - 999_990 / divisor) <= 0.5


@needs_tcl
@pytest.mark.parametrize(
    ("board", "mhz", "answers", "message"),
    [
        ("pynq-z2", "100", "SLACK-setup -0.001", "would pass with CLOCK_MHZ=90.91;"),
        ("pynq-z2", "125", "SLACK-setup -3.2", "at 125 MHz: the worst slack is -3.2 ns. This layout would"),
        ("pynq-z2", "125", "SLACK-setup -3.2", "CLOCK_MHZ=83.33;"),
        ("pynq-z2", "100", "SLACK-hold -0.05", "a hold time is missed by 0.05 ns"),
        ("pynq-z2", "100", "PERIOD 20.0", "timed for 20.0 ns"),
        ("pynq-z2", "100", "CONFIG.PCW_FCLK0_PERIPHERAL_DIVISOR1 2", "with divisors 10 and 2"),
        ("pynq-z2", "100", "PROGRESS 40%", "synth_1 failed; see runs/runme.log"),
        ("pynq-z2", "100MHz", "", "must be a number from 15.87 to 250"),
        ("pynq-z2", "300", "", "must be a number"),
        ("pynq-z2", "0", "", "must be a number"),
        ("kv260", "100", "CONFIG.PSU__CRL_APB__PL0_REF_CTRL__DIVISOR0 15", "with divisors 15 and 1"),
        ("kv260", "100", "BOARD_PARTS {}", "Vivado has no board files for the Kria KV260"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_no_bitstream(build, board, mhz, answers, message):
    done = build(board, mhz, answers)
    assert done.status != 0
    assert message in done.output
    assert not list(done.folder.rglob("*.bit"))


@needs_tcl
def test_an_unknown_size_lists_the_known(vivado):
    done = vivado("huge", "100", script=rtl_folder() / "vivado/build.tcl")
    assert done.status == 1 and "choose from compact, full, tiny" in done.output


@needs_tcl
def test_packaging_takes_the_folders_own_files_and_gives_a_core_that_the_driver_knows(vivado, ip_folders):
    folder = ip_folders["kv260"].resolve()
    done, design = vivado(script=folder / "vivado/package.tcl"), Design(CONFIGS["full"], folder)
    assert done.status == 0, done.output
    added = [Path(name) for call in done.calls("add_files") for name in call]
    assert added == [*design.sources, design.header, folder / "bitvgg.xdc"]
    assert done.calls("create_project") == [["xck26-sfvc784-2LV-c"]]
    (packaging,) = done.calls("ipx::package_project")
    options = dict(zip(packaging[::2], packaging[1::2], strict=True))
    named = [
        options["-vendor"],
        options["-library"],
        *(done.setting("core", key) for key in ("name", "version")),
    ]
    assert ":".join(named) == core_name(design) and is_engine(core_name(design))
    assert "out_of_context" in done.setting("bitvgg.xdc", "USED_IN")
    for (interface,) in done.calls("ipx::get_bus_interfaces"):
        assert re.search(rf" {interface}(_\w+)?,", top_source())
    assert done.calls("ipx::save_core") and not any(done.folder.iterdir())


@needs_tcl
@pytest.mark.parametrize(
    ("answers", "message"), [("MISSING irq", "did not infer the interface irq"), ("INTEGRITY 0", "integrity")]
)
def test_a_core_that_vivado_doubts_is_not_saved(vivado, ip_folders, answers, message):
    done = vivado(script=ip_folders["pynq-z2"] / "vivado/package.tcl", answers=answers)
    assert done.status == 1 and message in done.output
    assert not done.calls("ipx::save_core")
