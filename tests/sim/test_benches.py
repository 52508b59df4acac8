"""The project's cocotb benches, and `run_bench` as an RTL engineer meets it."""

import re
import runpy
import shutil
import signal
from pathlib import Path

import pytest

from bitvgg import BitvggError
from bitvgg_flow.design import rtl_folder
from bitvgg_sim import benches
from bitvgg_sim.benches import bench_config, run_bench

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLE = re.search(r"```python\n(.*?)```", (DOCS / "benches.md").read_text(encoding="utf-8"), re.S)[1]
FIFO = {"module": "bitvgg_fifo", "parameters": {"WIDTH": 6, "DEPTH": 4}}


@pytest.fixture
def written(tmp_path):
    def write(text, name="test_fifo.py"):
        path = tmp_path / "my benches" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.mark.parametrize("config", ["tiny", pytest.param("full", marks=pytest.mark.signoff)])
@pytest.mark.parametrize(("core", "cases"), [("conv_core", 21), ("pool_core", 2), ("top", 5)])
def test_a_bench_of_the_project(core, cases, config):
    tests = Path(benches.__file__).with_name(f"{core}.py")
    assert len(run_bench(f"bitvgg_{core}", tests, config=config, internals=False)) == cases


def test_the_example_of_the_manual_passes(written, caplog):
    handler = signal.getsignal(signal.SIGINT)
    runpy.run_path(str(written(EXAMPLE)))["test_fifo"]()
    assert "TESTS=1 PASS=1" in caplog.text
    assert signal.getsignal(signal.SIGINT) == handler


def test_the_api_page_names_the_benches():
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    assert [name for name in benches.__all__ if not re.search(rf"[`.]{name}\b", page)] == []


def test_a_failure_is_named_and_leaves_a_waveform_of_a_module_of_ones_own(written, tmp_path, monkeypatch):
    monkeypatch.setenv("BITVGG_RTL", str(shutil.copytree(rtl_folder(), tmp_path / "rtl")))
    (tmp_path / "rtl" / "mine.v").write_text(
        """module mine #(parameter FIRST = 1, TURNS = 2) (input wire clk, input wire start);
          wire [7:0] last_turn = 8'(TURNS - FIRST);
          wire last, done;
          bitvgg_loop #(8) inner (clk, start, last_turn, 1'b1, last, done);
        endmodule"""
    )
    bench = """
import cocotb
from bitvgg_sim.benches import bench_config, reset, start_clock

@cocotb.test()
@cocotb.parametrize(left=[8, 9])
async def starts(dut, left):
    start_clock(dut.clk)
    await reset(dut.clk, dut.start)
    assert dut.inner.left.value == left, f"not {left} on {bench_config().name}"
"""
    with pytest.raises(
        BitvggError, match=r"^1 of 2 tests of test.py on mine failed. starts/left=9: not 9 on compact"
    ):
        path = written(bench, "test.py")
        run_bench("mine", path, parameters={"TURNS": 9}, config="compact", waveform=tmp_path / "mine.vcd")
    assert re.search(r"\$var \w+ +8 \S+ left ", (tmp_path / "mine.vcd").read_text())


@pytest.mark.parametrize(
    "text",
    [
        EXAMPLE.replace("@cocotb.test(", "# ("),
        EXAMPLE.replace("@cocotb.test(", "@cocotb.test(skip=True, "),
        EXAMPLE.replace("import cocotb", "import coco"),
        f"{EXAMPLE}\ntest_fifo()",
    ],
    ids=["no test", "skipped", "does not import", "runs itself"],
)
def test_a_bench_that_ran_no_test_does_not_pass(text, written):
    with pytest.raises(BitvggError, match="ran no test"):
        run_bench(tests=written(text), **FIFO)


def test_a_filter_that_matches_no_test_does_not_pass(written, monkeypatch):
    monkeypatch.setenv("COCOTB_TEST_FILTER", "an_empty_fifo")
    with pytest.raises(BitvggError, match="ran no test"):
        run_bench(tests=written(EXAMPLE), **FIFO)


def test_a_simulator_that_dies_does_not_pass(written):
    with pytest.raises(BitvggError, match="the simulator stopped"):
        run_bench(tests=written(EXAMPLE.replace("start_clock(dut.clk)", "__import__('os')._exit(3)")), **FIFO)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"module": "fifo"}, "no module 'fifo'; did you mean bitvgg_fifo?"),
        ({"module": "bitvgg_xyzzy"}, "no module 'bitvgg_xyzzy'; it has bitvgg_accumulate, "),
        ({"parameters": {"INDEX_BITS": 2}}, "no parameter 'INDEX_BITS'; it has WIDTH, DEPTH$"),
        ({"module": "bitvgg_count"}, "no parameter 'WIDTH'; it has none"),
        ({"parameters": {"DEPTH": "4"}}, "must be a 32-bit integer"),
        ({"config": "huge"}, "huge"),
        ({"seed": 0}, "must be from 1"),
        ({"tests": "missing.py"}, "missing.py is not a Python file"),
        ({"waveform": "."}, "cannot write"),
    ],
)
def test_a_bad_request_is_refused_before_any_build(options, message, written, tmp_path, monkeypatch):
    monkeypatch.setenv("BITVGG_CACHE", str(tmp_path / "cache"))
    with pytest.raises(BitvggError, match=message):
        run_bench(**{"tests": written(EXAMPLE), **FIFO, **options})
    assert not (tmp_path / "cache").exists()


def test_a_file_that_cocotb_cannot_import_is_refused(written):
    with pytest.raises(BitvggError, match="take the dots"):
        run_bench(tests=written(EXAMPLE, "fifo.v2.py"), **FIFO)


def test_there_is_no_configuration_outside_a_bench():
    with pytest.raises(BitvggError, match="no bench is running"):
        bench_config()
