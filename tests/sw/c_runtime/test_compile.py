"""`bitvgg compile`, and the folder that it writes as a C programmer uses it."""

import json
import math
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bitvgg import save_model
from bitvgg.c_runtime import folder as c_folder
from bitvgg.cli.main import main
from bitvgg_golden import Input, Output
from bitvgg_sim.backends.c_host.build import host_compiler
from support.c_programs import STRICT, compiled, every_width_model, run_on_rtl, sanitized, sources_in
from support.pynq_board import small_model

AWKWARD = ['*/ "; int x; /*', "a\\", "??/\n#error\r", "猫 %s \x011"]


def cc(folder, *arguments, language=("-x", "c", "-std=c99")):
    compiler = host_compiler()
    words = [word for item in arguments for word in ((*language, item) if item.endswith(".c") else (item,))]
    subprocess.run([compiler.path.name, *STRICT, *words], cwd=folder, env=compiler.environment, check=True)


def test_the_example_passes_on_the_rtl_and_fails_on_a_wrong_result(tmp_path):
    folder = compiled(tmp_path, every_width_model(), "--name", "net_2")
    files = sources_in(folder, "example_board.c")
    status, printed = run_on_rtl(files, sanitized())
    assert status == 0 and "PASS" in printed and "class: " in printed, printed

    files["net_2.h"] = files["net_2.h"].replace(">> 24)", ">> 16)")
    status, printed = run_on_rtl(files, replace(sanitized(), flags=()))
    assert status == 1 and "FAIL" in printed


@pytest.mark.parametrize("interrupts", [False, True])
def test_wrong_calls_overlap_and_two_models(tmp_path, interrupts):
    compiled(tmp_path, small_model(2), "--name", "other")
    files = sources_in(compiled(tmp_path, small_model()), "example.c", "example_board.c")
    files["calls.c"] = Path(__file__).with_name("calls.c").read_text()
    assert run_on_rtl(files, sanitized(), interrupts) == (0, "")


def test_the_folder_builds_as_it_is_and_claims_no_run(tmp_path):
    folder = compiled(tmp_path, small_model())
    cc(folder, *(path.name for path in folder.glob("*.c")), "-o", "example")
    done = subprocess.run([folder / "example"], capture_output=True, text=True)
    assert done.returncode == 2 and "sound" in done.stdout and "Nothing was run" in done.stdout


def test_the_manuals_program_compiles(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "c-runtime.md").read_text(encoding="utf-8")
    folder = compiled(tmp_path, small_model())
    (folder / "mine.c").write_text(page.partition("```c\n")[2].partition("```")[0])
    cc(folder, "-c", "mine.c")
    assert b"classify" in (folder / "mine.o").read_bytes()
    assert [path.name for path in folder.glob("[be]*") if f"`{path.name}`" not in page] == []
    assert f"up to {c_folder.MAX_EXECUTABLE_BYTES >> 20} MiB" in page


def test_the_runtime_needs_no_heap_and_no_system(tmp_path):
    folder = compiled(tmp_path, small_model())
    sources = [path.name for path in folder.glob("bitvgg*.c")]
    cc(folder, "-ffreestanding", "-fno-stack-protector", "-nostdlib", "-r", *sources, "-o", "runtime.o")
    symbols = [line.split()[-2:] for line in subprocess.getoutput(f"nm '{folder}/runtime.o'").splitlines()]
    needed = {name for kind, name in symbols if kind == "U"} - {"_GLOBAL_OFFSET_TABLE_"}
    assert "memcpy" in needed and needed <= {"memcpy", "memcmp", "memset"}
    assert not [name for kind, name in symbols if kind in "bBdD"]


def test_names_stay_text_and_numbers_stay_exact_in_c_and_in_cpp(tmp_path):
    thresholds = np.array([[-math.inf, 0.1, 1 / 3]])
    model = replace(
        small_model(),
        class_names=AWKWARD,
        outputs=[Output(3, AWKWARD[0], scale=1 / 7, zero=-3)],
        source_input=Input((72,), thresholds, is_picture=False),
    )
    folder = compiled(tmp_path, model, file='"??=\\\n*.bvgg')
    (folder / "show.c").write_text(
        """#include <stdio.h>
        #include "bitvgg.h"
        #include "model.h"
        int main(void) {
          for (int index = 0; index < MODEL_CLASSES; ++index) printf("%s|", model_class_names[index]);
          for (int index = 0; index < MODEL_THRESHOLDS; ++index) printf("%a|", model_thresholds[0][index]);
          printf("%a|%a|%s|%s", MODEL_OUTPUT0_SCALE, 1-MODEL_OUTPUT0_ZERO, MODEL_OUTPUT0_NAME, MODEL_SOURCE);
          return 0;
        }
        """
    )
    cc(folder, "show.c", "model.c", "-o", "show")
    shown = subprocess.check_output([folder / "show"]).decode().split("|")
    assert shown[:4] == AWKWARD and shown[-2:] == [AWKWARD[0], '"??=\\\n*.bvgg']
    assert [*map(float.fromhex, shown[4:-2])] == [*thresholds[0], 1 / 7, 4]
    cc(folder, "-fsyntax-only", "show.c", language=("-x", "c++"))


def test_the_same_model_gives_the_same_files(tmp_path, capsys):
    save_model(small_model(), tmp_path / "mine.bvgg")
    command = ["compile", str(tmp_path / "mine.bvgg"), "-o", str(tmp_path / "out"), "--json"]
    assert main(command) == 0
    report, first = json.loads(capsys.readouterr().out), sources_in(tmp_path / "out")
    assert report["config"] == "full" and report["files"] == sorted([*first, "model.bvgx"])
    assert main(command) == 0 and sources_in(tmp_path / "out") == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--name", "../up"], "must be a C identifier"),
        (["--name", "a\n"], "must be a C identifier"),
        (["--name", "bitvgg"], "is taken"),
        (["--name", "stdint"], "is taken"),
        (["--name", "mine"], "mine.c was not written by `bitvgg compile`"),
        ([], "the limit for a C array"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, capsys, monkeypatch, options, message):
    if not options:
        monkeypatch.setattr(c_folder, "MAX_EXECUTABLE_BYTES", 100)
    save_model(small_model(), tmp_path / "mine.bvgg")
    (tmp_path / "mine.c").write_text("hours of work")
    assert main(["compile", str(tmp_path / "mine.bvgg"), "-o", str(tmp_path), *options]) == 2
    assert message in capsys.readouterr().err
    assert sources_in(tmp_path) == {"mine.c": "hours of work"} and not list(tmp_path.glob("*.bvgx"))
