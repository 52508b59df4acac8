"""Proves the properties in proofs/ with Yosys and ABC. Cover statements show that no proof is empty."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from bitvgg_flow import tools
from bitvgg_flow.design import Design
from bitvgg_golden import BitvggError
from bitvgg_target.config import CONFIGS, Config

from ..backends.verilator_bus import HARNESS
from .checks import GateResult

_PROOFS = Path(__file__).parent / "proofs"
_SECONDS = 600
_COVER_CYCLES = 40
_ALL_INPUTS = "proved for all inputs"


@dataclass(frozen=True)
class Prover:
    """ABC commands, what they print when every assertion holds, and the models to run them on."""

    commands: str
    success: str
    claim: str = "proved for all time"
    models: Sequence[str] = ("asserts",)
    has_registers: bool = True


PDR = Prover(f"pdr -T {_SECONDS}", "Property proved")
INDUCTION = Prover(
    f"bmc3 -g -F 2 -T {_SECONDS}", "No output asserted in 2 frames", models=("asserts", "step")
)
# SAT cannot compare two different adder trees in any useful time, but a BDD of a sum is small.
BDD = Prover("collapse -r; muxes; strash; orpos; sat", "^UNSATISFIABLE", _ALL_INPUTS, has_registers=False)
SAT = Prover("orpos; &get; &kissat", "Result: Unsatisfiable", _ALL_INPUTS, has_registers=False)

# Yosys commands that turn the elaborated proof into each model.
_MODELS = {
    "asserts": "chformal -cover -remove",
    "step": "chformal -cover -remove; setattr -unset init; techmap -max_iter 1 -map induction_step.v",
    "covers": "chformal -assert -remove; techmap -map cover_to_assert.v",
}


@dataclass(frozen=True)
class Proof:
    """proofs/`name`.sv on these modules. `sizes` replaces the macros of those names."""

    name: str
    modules: Sequence[str]
    sizes: Mapping[str, int] = field(default_factory=dict)
    engine: Prover = PDR

    def __str__(self) -> str:
        return self.name + "".join(f", {name}={size}" for name, size in self.sizes.items())


RTL_PROOFS = (
    Proof("fifo", ["fifo"]),
    Proof("loop", ["loop"]),
    Proof("axis", ["axis"], {"THIRDS_BITS": 5, "COUNT_BITS": 2}),
    Proof("pacer", ["pacer"], {"RESULT_CREDITS": 4}),
    Proof("aligner", ["aligner"]),
    Proof("map_cursor", ["map_cursor", "loop"]),
    Proof("map_ram", ["map_ram", "copy"], {"MAP_DEPTH": 4}),
    Proof("weight_ram", ["weight_ram", "copy"], {"WEIGHT_DEPTH": 2, "PARAMETER_REPEATS_LOG2": 1}),
    Proof("locate", ["locate", "window", "choose", "deal", "copy"], engine=SAT),
    Proof("accumulate", ["accumulate", "scale", "fold", "weigh"], engine=SAT),
    Proof("requantize", ["requantize"], engine=SAT),
    Proof("pool_core", ["pool_core", "pool", "pack", "copy"]),
    Proof("residual_reader", ["residual_reader", "fifo"], {"RESIDUAL_WORDS": 2}),
    Proof("adder", ["adder", "gather", "fifo"], {"QUEUED_SUMS": 2}),
    Proof("add", ["add", "gather"], engine=SAT),
    Proof("axi_lite", ["axi_lite"]),
    Proof("bursts", ["bursts", "loop"]),
    Proof("axi_reader", ["axi_reader", "fifo"]),
    Proof("axi_writer", ["axi_writer", "fifo"], engine=INDUCTION),
)
# Every how many lanes are proved. The array is bit-sliced, so its lanes are the same logic.
LANE_STRIDES = {"tiny": 1, "compact": 1, "full": 4}


def prove_all(design: Design, folder: Path) -> GateResult:
    verdicts = []
    with tqdm(
        total=len(RTL_PROOFS) + len(LANE_STRIDES), desc="formal", unit="proof", disable=None
    ) as progress:
        for number, proof in enumerate(RTL_PROOFS, 1):
            verdicts.append(prove_rtl(proof, design, folder / f"{number}-{proof.name}"))
            progress.update()
        for name in LANE_STRIDES:
            verdicts.append(prove_count(CONFIGS[name], folder / f"count-{name}"))
            progress.update()
    return _together(verdicts)


def _together(verdicts: Sequence[GateResult]) -> GateResult:
    return GateResult(
        [figure for verdict in verdicts for figure in verdict.figures],
        [failure for verdict in verdicts for failure in verdict.failures],
    )


def prove_rtl(proof: Proof, design: Design, folder: Path) -> GateResult:
    by_module = {path.stem.removeprefix("bitvgg_"): path for path in design.sources}
    paths = [design.header, *(by_module[module] for module in proof.modules)]
    sources = {path.name: path.read_text(encoding="utf-8") for path in paths}
    for name, size in proof.sizes.items():
        pattern = re.compile(rf"(`define {name} )\d+")
        if not any(map(pattern.search, sources.values())):
            raise BitvggError(f"the proof of {proof.name} sets {name}, which the RTL does not have")
        sources = {file: pattern.sub(rf"\g<1>{size}", text) for file, text in sources.items()}
    return _prove(str(proof), proof.name, sources, proof.engine, folder)


def prove_count(config: Config, folder: Path, dslx_folder: Path | None = None) -> GateResult:
    """On the array's DSLX, compiled with its two planes as outputs: the proof must cut there."""
    from bitvgg_hls.build import DSLX_FOLDER, compile_function
    from bitvgg_hls.definitions import dslx_module, verilog_header

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "engine.x").write_text(dslx_module(config), encoding="utf-8")
    dslx_folder = dslx_folder or DSLX_FOLDER
    source = "".join(
        path.read_text("utf-8") for path in (dslx_folder / "count.x", _PROOFS / "count_planes.x")
    )
    verilog = compile_function(source, "count_planes", 0, [str(folder), str(dslx_folder)])
    header = f"`define LANE_STRIDE {LANE_STRIDES[config.name]}\n{verilog_header(config)}"
    verdicts = []
    for step, definition, engine in (("planes", "`define PLANES\n", BDD), ("total", "", SAT)):
        sources = {"bitvgg_defs.vh": definition + header, "count_planes.v": verilog}
        verdicts.append(_prove(f"count {step}, {config.name}", "count", sources, engine, folder / step))
    return _together(verdicts)


def _prove(title: str, name: str, sources: Mapping[str, str], engine: Prover, folder: Path) -> GateResult:
    yosys = tools.require(tools.YOSYS)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for file, text in sources.items():
        (folder / file).write_text(text, encoding="utf-8")
    for path in (HARNESS / "axi_rules.sv", *_PROOFS.glob("*v")):
        shutil.copy(path, folder)
    script = f"""
        read_verilog {" ".join(file for file in sources if file.endswith(".v"))}
        read_verilog -formal -sv axi_rules.sv common.sv {name}.sv
        hierarchy -check -top {name}_proof
        proc; memory_collect; memory_map; flatten; async2sync; chformal -lower
        {"" if engine.has_registers else "techmap -map register_to_wire.v"}
        opt_clean; check -assert; setundef -anyseq; opt_expr -keepdc; wreduce -keepdc; opt_clean
        dffunmap; aigmap; techmap; setundef -anyseq; opt_clean
        design -save proof
    """
    for model in (*engine.models, "covers"):
        script += f"design -load proof; {_MODELS[model]}; techmap; aigmap\n"
        script += f"write_aiger -zinit {model}.aig\n"
    (folder / "proof.ys").write_text(script, encoding="utf-8")
    tools.run(yosys, [yosys.path, "proof.ys"], folder / "yosys.log", folder)

    def solve(kind: str, commands: str) -> tuple[int, str]:
        """How many properties of that kind there are, and what ABC says about them."""
        log, model = folder / f"{kind}.log", f"{kind}.aig"
        abc = yosys.path.with_name("yosys-abc")
        tools.run(yosys, [abc, "-c", f"read {model}; fold; strash; {commands}"], log, folder)
        # AIGER's header counts the bad states in its seventh word.
        header = (folder / model).read_bytes().partition(b"\n")[0].split()
        return int(header[6]) if len(header) > 6 else 0, log.read_text(encoding="utf-8")

    failures = []
    for model in engine.models:
        asserts, answer = solve(model, engine.commands)
        if not asserts or not re.search(engine.success, answer, re.M):
            failures.append(f"{title}: not proved; see {folder / model}.log")
    # ABC's model checker wants at least one register.
    covers, answer = solve(
        "covers", f"{'addflop; ' * (not engine.has_registers)}bmc3 -a -F {_COVER_CYCLES} -T {_SECONDS}"
    )
    if not covers or f"All {covers} outputs are found to be SAT" not in answer:
        failures.append(f"{title}: a cover is not reached; see {folder / 'covers.log'}")
    figure = f"{title}: {asserts} assertions {engine.claim}; {covers} covers reached"
    return GateResult([] if failures else [figure], failures)
