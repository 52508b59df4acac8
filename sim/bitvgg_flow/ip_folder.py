"""The engine as a folder of IP that stands alone. It is laid out as rtl/, so simulators take it too."""

import json
import re
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write, check_writable, names_in
from bitvgg_target.board import Board
from bitvgg_target.isa import ENGINE_VERSION

from .design import TOP, Design

CORE_FILE = "bitvgg.core"
BOARD_SCRIPT = "vivado/board.tcl"
_CONSTRAINTS = "bitvgg.xdc"
# What an earlier folder, of another size or release, may have that this one must not keep.
_SOURCES = ("bitvgg_*.v", "generated/*/bitvgg_*")


def write_ip(design: Design, board: Board, folder: Path) -> list[str]:
    """Returns the names of the files. `folder` is new, empty, or one that this wrote before."""
    check_writable(folder / CORE_FILE)
    if names_in(folder) and not (folder / CORE_FILE).is_file():
        raise BitvggError(
            f"{folder} holds other files; give a new folder, or one from an earlier `bitvgg rtl`"
        )
    files = _files(design, board)
    for name, data in files.items():
        with atomic_write(folder / name) as file:
            file.write(data)
    for stale in {path for pattern in _SOURCES for path in folder.glob(pattern)} - {
        folder / name for name in files
    }:
        stale.unlink()
        if not any(stale.parent.iterdir()):
            stale.parent.rmdir()
    return sorted(files)


def core_name(design: Design) -> str:
    """Each size is a library of its own, so that a catalogue can hold several."""
    return f"bitvgg:engine_{design.config.name}:{TOP}:{ENGINE_VERSION}.0"


def board_script(board: Board) -> str:
    """Sets the Tcl array `board`. rtl/ has the default board's, so that a checkout builds with no Python."""
    plain = {key: value for key, value in vars(board).items() if isinstance(value, str | int | float)}
    settings = "".join(f" \\\n    {key} {_tcl_word(value)}" for key, value in board.settings.items())
    lines = [f"set ::board({key}) {_tcl_word(value)}" for key, value in plain.items()]
    heading = "# Written by `bitvgg rtl` from a board's TOML file. Edit that file, not this one."
    return "\n".join([heading, *lines, f"set ::board(settings) [list{settings}]", ""])


def _tcl_word(value: str | float) -> str:
    """Tcl reads JSON's quotes and escapes. It would also run what is in brackets, and expand a dollar."""
    return re.sub(r"[][$]", r"\\\g<0>", json.dumps(value))


def _files(design: Design, board: Board) -> dict[str, bytes]:
    def name_of(path: Path) -> str:
        if path.parent == design.include_folder:
            return f"generated/{design.config.name}/{path.name}"
        return path.relative_to(design.folder).as_posix()

    copied = [*design.sources, design.header, design.waivers, *sorted(design.folder.glob("vivado/*.tcl"))]
    written = {
        # First, so that a folder that was left unfinished can be written again.
        CORE_FILE: _core(design, board, list(map(name_of, design.sources)), name_of(design.header)),
        _CONSTRAINTS: _constraints(board),
        BOARD_SCRIPT: board_script(board),
        "README.md": _readme(design, board),
    }
    return {name: text.encode() for name, text in written.items()} | {
        name_of(path): path.read_bytes() for path in copied if name_of(path) not in written
    }


def _constraints(board: Board) -> str:
    return f"""\
# For building the engine on its own. It has one clock and a synchronous reset, so inside a design whose
# clock is constrained it needs nothing more.
create_clock -name aclk -period {1000 / board.clock_mhz:.3f} [get_ports aclk]
"""


def _core(design: Design, board: Board, sources: list[str], header: str) -> str:
    listing = "".join(f"      - {name}\n" for name in sources)
    return f"""\
CAPI=2:
name: {core_name(design)}
description: The bitvgg engine, with {_sizes(design)}

filesets:
  rtl:
    file_type: verilogSource
    files:
      - {header}: {{is_include_file: true}}
{listing}\
  waivers:
    file_type: vlt
    files: [{design.waivers.name}]
  constraints:
    file_type: xdc
    files: [{_CONSTRAINTS}]

targets:
  default:
    filesets: ["tool_verilator? (waivers)", rtl]
  lint:
    filesets: [waivers, rtl]
    toplevel: {TOP}
    flow: lint
    flow_options: {{tool: verilator, verilator_options: [-Wall]}}
  synth:
    filesets: [rtl, constraints]
    toplevel: {TOP}
    flow: vivado
    flow_options: {{part: "{board.part}", pnr: none}}
"""


def _readme(design: Design, board: Board) -> str:
    return f"""\
# The bitvgg engine

Engine version {ENGINE_VERSION}, with {_sizes(design)}, for the {board.name}.
`bitvgg rtl` wrote this folder. Compile models for it with `--config {design.config.name}`.

| To | Run here |
|---|---|
| Lint | `fusesoc --cores-root . run --target lint {core_name(design)}` |
| Package it for Vivado's catalogue | `vivado -mode batch -source vivado/package.tcl -tclargs packaged` |
| Build an overlay | `vivado -mode batch -source vivado/build.tcl -tclargs . default overlay` |

For another flow, add the `.v` files here and under `generated/{design.config.name}`,
with that folder on the include path. The top is `{TOP}`.

| Port | Connect to |
|---|---|
| `aclk`, `aresetn` | The one clock, whose rate goes in the parameter `CLOCK_KHZ`, and a synchronous reset |
| `s_axi_*` | The processor: AXI4-Lite, 4 KiB of registers |
| `m_axi_*` | Memory: AXI4, 64-bit data and addresses, one ID, bursts of at most 16 beats, 8 in flight |
| `irq` | Optional. High while an enabled interrupt is pending |

The registers are in bitvgg's `bitvgg_target/registers.py`. The Vivado scripts have not been run in Vivado.
"""


def _sizes(design: Design) -> str:
    config = design.config
    return f"{config.lanes} lanes, {config.map_depth} words a bank and {config.weight_depth} weight tiles"
