"""Plants one fault at a time in the RTL or the compiler, and counts those that the suite and proofs catch."""

import re
import resource
import signal
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from bitvgg import compiler
from bitvgg_flow.design import Design
from bitvgg_golden import BitvggError

from ..backends import verilator_bus
from . import formal, python_mutants, verilog_mutants
from .cases import Case
from .checks import CheckFailed, GateResult
from .compiler_tests import CompilerTests
from .mutants import Mutant, sample
from .regression import starter
from .rig import StartBus
from .suite import Scenario, quick_suite
from .waivers import EQUIVALENT_MUTANTS
from .workers import worker_pool

CAUGHT_GATE = 0.95
COUNTS = {"generated RTL": 120, "hand-written RTL": 120, "compiler": 80}

_COMPILER = Path(compiler.__file__).parent
# These only predict cycles. They decide no bit of any result.
_PREDICTING_FILES = ("bus_timing.py", "estimate.py", "move_timing.py", "sampling.py", "timing.py")
_PREDICTING_FUNCTIONS = ("_computing", "_loading", "_streaming", "_swapping_tables", "overlapped")
# Several times what one check or test takes. A mutant that loops or hoards is caught by these.
_CPU_SECONDS = 20
_MEMORY_BYTES = 2 * 2**30
# So many of the suite's checks, and that share of the compiler's tests, catch most mutants at little cost.
_FIRST_CHECKS = 24
_QUICK_TESTS = 0.8


@dataclass(frozen=True)
class _Campaign:
    design: Design
    suite: Sequence[Case | Scenario]
    simulator: Path
    in_schema: Sequence[Mutant]
    compiler_tests: Path | None
    is_thorough: bool
    quickest_tests_first: Sequence[str] = ()


@dataclass(frozen=True)
class _Recompiled:
    """A case for a mutant of the compiler. If its executable is the original's, it is known to pass."""

    original: Case

    @property
    def name(self) -> str:
        return self.original.name

    def run(self, start: StartBus) -> None:
        if (case := replace(self.original)).executable != self.original.executable:
            case.run(start)


# Workers inherit this when they fork, with every case already generated and compiled.
_campaign: _Campaign


def chosen_mutants(design: Design, seed: int) -> dict[str, list[Mutant]]:
    return {group: sample(mutants, COUNTS[group], seed) for group, mutants in all_mutants(design).items()}


def all_mutants(design: Design) -> dict[str, Iterable[Mutant]]:
    def in_verilog(folder: Path) -> Iterable[Mutant]:
        paths = [path for path in design.sources if path.parent == folder]
        return (mutant for path in paths for mutant in verilog_mutants.mutants_of(path))

    return {
        "generated RTL": in_verilog(design.include_folder),
        "hand-written RTL": in_verilog(design.folder),
        "compiler": (
            mutant
            for path in sorted(_COMPILER.glob("*.py"))
            if path.name not in _PREDICTING_FILES
            for mutant in python_mutants.mutants_of(path, _PREDICTING_FUNCTIONS)
        ),
    }


def in_turn(groups: dict[str, list[Mutant]]) -> list[Mutant]:
    """From each group in proportion, so that the first of them are a fair sample too."""
    places = {mutant: place / len(group) for group in groups.values() for place, mutant in enumerate(group)}
    return sorted(places, key=places.__getitem__)


def mutate(
    design: Design,
    seed: int,
    only: Sequence[str],
    count: int | None,
    compiler_tests: Path | None,
    jobs: int,
    folder: Path,
) -> GateResult:
    """`only` names the mutants to run, and `count` takes the first so many, when not all are wanted."""
    global _campaign
    groups = chosen_mutants(design, seed)
    mutants = [mutant for mutant in in_turn(groups) if not only or mutant.name in only]
    if unknown := set(only) - {mutant.name for mutant in mutants}:
        raise BitvggError(f"seed {seed} has no mutant named {min(unknown)}")
    mutants = mutants[:count]
    in_schema = [*groups["generated RTL"], *groups["hand-written RTL"]]
    suite, simulator = quick_suite(design.config), build_schema(design, in_schema)
    _campaign = _Campaign(design, suite, simulator, in_schema, compiler_tests, is_thorough=bool(only))
    for check in _campaign.suite:
        if isinstance(check, Case):
            _ = check.executable

    # A suite that failed on the original, in a worker like the others, would seem to catch everything.
    with worker_pool(1) as pool:
        failure, tests = pool.apply(_run_the_original)
    if failure:
        return GateResult([], [f"the suite fails with no mutant: {failure}"])
    _campaign = replace(_campaign, quickest_tests_first=tests)

    folder.mkdir(parents=True, exist_ok=True)
    caught_by = {}
    with (
        worker_pool(jobs, tasks_each=1) as pool,
        (folder / "mutants.txt").open("w", encoding="utf-8") as log,
    ):
        progress = tqdm(pool.imap(_catch, mutants), "mutants", len(mutants), unit="mutant", disable=None)
        for mutant, catcher in zip(mutants, progress, strict=True):
            caught_by[mutant] = catcher
            print(f"{mutant}\n    {catcher or 'SURVIVED'}", file=log, flush=True)
    return judge(groups, caught_by)


def build_schema(design: Design, mutants: Sequence[Mutant]) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        schema = verilog_mutants.write_schema(design, mutants, Path(folder))
        # A mutant may well mix widths or compare with a constant in vain.
        return verilator_bus.build(schema, "mutants", ["-Wno-lint"], [verilog_mutants.SELECTOR])


def judge(groups: dict[str, list[Mutant]], caught_by: dict[Mutant, str | None]) -> GateResult:
    figures, failures = [], []
    for name, group in {**groups, "all": list(caught_by)}.items():
        if ran := [mutant for mutant in group if mutant in caught_by]:
            caught = sum(bool(caught_by[mutant]) for mutant in ran)
            figures.append(f"{name}: {caught} of {len(ran)} mutants caught ({caught / len(ran):.1%})")
    if sum(map(bool, caught_by.values())) < CAUGHT_GATE * len(caught_by):
        failures.append(f"under {CAUGHT_GATE:.0%} of the mutants were caught")
    for mutant, catcher in caught_by.items():
        reason = _excuse(mutant)
        if catcher and reason:
            failures.append(f"listed as equivalent, but caught: {mutant}")
        elif reason:
            figures.append(f"equivalent: {mutant}\n    {reason}")
        elif not catcher:
            failures.append(f"survived: {mutant}")
    return GateResult(figures, failures)


def _excuse(mutant: Mutant) -> str | None:
    return next((why for pattern, why in EQUIVALENT_MUTANTS.items() if re.search(pattern, str(mutant))), None)


def _run_the_original() -> tuple[str | None, list[str]]:
    """Its failure, and the compiler's tests from the quickest to the slowest."""
    _set_limits()
    failure = _first_failure(_campaign.suite, [_campaign.simulator])
    if failure or not _campaign.compiler_tests:
        return failure, []
    tests = CompilerTests(_campaign.compiler_tests, _restart_the_clock)
    return tests.first_failure(), sorted(tests.seconds, key=tests.seconds.__getitem__)


def _catch(mutant: Mutant) -> str | None:
    """Runs in a process of its own, and stops at the first failure."""
    _set_limits()
    is_hardware = mutant in _campaign.in_schema
    steps = _hardware_steps(mutant) if is_hardware else _compiler_steps(mutant)
    # A mutant that is known to be equivalent counts as not caught, so only naming it tries everything.
    is_brief = _excuse(mutant) and not _campaign.is_thorough
    return next(steps) if is_brief else next(filter(None, steps), None)


def _hardware_steps(mutant: Mutant) -> Iterator[str | None]:
    checks = [check for check in _campaign.suite if isinstance(check, Case) or check.tests_hardware]
    command = _campaign.simulator, f"+mutant={_campaign.in_schema.index(mutant) + 1}"
    yield _first_failure(checks[:_FIRST_CHECKS], command)
    yield _first_failure(checks[_FIRST_CHECKS:], command)
    yield _failed_proof(mutant)


def _compiler_steps(mutant: Mutant) -> Iterator[str | None]:
    python_mutants.apply(mutant, _COMPILER / mutant.file)
    checks = [
        _Recompiled(check) if isinstance(check, Case) else check
        for check in _campaign.suite
        if isinstance(check, Case) or check.tests_compiler
    ]
    tests = _campaign.quickest_tests_first
    quick = int(_QUICK_TESTS * len(tests))
    yield _first_failure(checks[:_FIRST_CHECKS], [_campaign.simulator])
    yield _failed_test(tests[:quick])
    yield _first_failure(checks[_FIRST_CHECKS:], [_campaign.simulator])
    yield _failed_test(tests[quick:])


def _set_limits() -> None:
    def out_of_time(*details: object) -> None:
        raise CheckFailed(f"more than {_CPU_SECONDS} s of CPU")

    signal.signal(signal.SIGPROF, out_of_time)
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def _restart_the_clock() -> None:
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)


def _failed_test(names: Sequence[str]) -> str | None:
    folder = _campaign.compiler_tests
    return CompilerTests(folder, _restart_the_clock, names).first_failure() if folder and names else None


def _failed_proof(mutant: Mutant) -> str | None:
    """The first proof that reads the module, if there is one: `make test` runs those too."""
    module = Path(mutant.file).stem.removeprefix("bitvgg_")
    proof = next((proof for proof in formal.RTL_PROOFS if module in proof.modules), None)
    with tempfile.TemporaryDirectory() as folder:
        design, work = (
            verilog_mutants.write_alone(_campaign.design, mutant, Path(folder, "rtl")),
            Path(folder, "proof"),
        )
        if not proof or not formal.prove_rtl(proof, design, work).failures:
            return None
        if formal.prove_rtl(proof, _campaign.design, work).failures:
            raise BitvggError(f"the proof of {proof.name} fails with no mutant")
    return f"the proof of {proof.name}"


def _first_failure(
    suite: Iterable[Case | Scenario | _Recompiled], command: Sequence[str | Path]
) -> str | None:
    for check in suite:
        _restart_the_clock()
        try:
            check.run(starter(command))
        except OSError:
            # That is this machine's trouble, not the mutant's doing.
            raise
        except Exception as error:
            return f"{check.name}: {type(error).__name__}: {' '.join(str(error).split())[:160]}"
    return None
