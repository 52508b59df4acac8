"""The notebook and the C example give the answer that a model's outputs mean, and no other."""

from dataclasses import replace
from importlib import resources

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest

from bitvgg import make_vectors, save_model, save_vectors
from bitvgg_golden import Input, Output, predict
from bitvgg_golden.tail import FinalOutput, Tail
from bitvgg_sim.backends.c_host.build import Toolchain, host_compiler
from support.c_programs import STRICT, compiled, run_on_rtl, sources_in
from support.pynq_board import small_model

NAMES = ["cat", "dog", "$1^$", "eel"]
PATTERN = np.array([place * place * 2654435761 % 2**32 >> 24 for place in range(72)], np.uint8)
IMAGES = PATTERN.reshape(1, 4, 6, 3)


def kind_of_model(kind):
    """With what is said of the C example's pattern."""
    model = replace(small_model(), class_names=NAMES)
    scores = predict(model, IMAGES)[0].tolist()
    ranked = sorted(NAMES, key=lambda name: -scores[NAMES.index(name)])
    best, second, third, _ = sorted(scores, reverse=True)
    assert second > third
    turned = Tail(["output"], [FinalOutput("turned", (4,), "float32", places=np.arange(4)[::-1])], ["Gather"])
    changes, answer = {
        "two outputs": ({"outputs": [Output(3), Output(1, "map")]}, ranked[:1]),
        "numbers": ({"source_input": Input((72,), np.zeros((1, 1)), is_picture=False)}, ranked[:1]),
        "two labels": ({"outputs": [Output(3, even_odds=third)]}, ranked[:2]),
        "no label": ({"outputs": [Output(3, even_odds=best)]}, ["none"]),
        "regressor": ({"class_names": ()}, []),
        "map": ({"class_names": list("abcdefg"), "outputs": [Output(1, "map"), Output(3)]}, []),
        "tail": ({"outputs": [Output(3)], "tail": turned}, []),
        "detector": ({"preprocessing": {"detector": {}}}, []),
    }[kind]
    return replace(model, **changes), answer


@pytest.mark.parametrize(
    "kind", ["two outputs", "numbers", "two labels", "no label", "regressor", "map", "tail", "detector"]
)
def test_the_notebook(kind, tmp_path, monkeypatch, capsys):
    model, answer = kind_of_model(kind)
    monkeypatch.chdir(tmp_path)
    save_model(model, "model.bvgg")
    save_vectors(make_vectors(model, IMAGES), "vectors.bvec")
    notebook = nbformat.reads((resources.files("bitvgg.board") / "bitvgg.ipynb").read_text("utf-8"), 4)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    names = {"BACKEND": "golden", "CONFIG": None}
    exec(cells[1].replace('"bitvgg.bit"', "None"), names)
    exec(cells[3], names)
    figures = [plt.figure(number) for number in plt.get_fignums()]
    titles = [axis.get_title().replace("\\$", "$") for figure in figures for axis in figure.axes]
    for figure in figures:
        figure.canvas.draw()
    for cell in [cells[2], *cells[4:]]:
        exec(cell, names)
    plt.close("all")

    line = capsys.readouterr().out.splitlines()[0]
    if kind == "numbers":
        assert [line] == answer and not titles
    elif answer:
        assert titles == [", ".join(answer)]
    else:
        assert line.startswith(("this model is no classifier", "this model is a detector")) and not titles


@pytest.mark.parametrize("kind", ["two outputs", "two labels", "no label", "tail", "detector"])
def test_the_c_example(kind, tmp_path):
    model, answer = kind_of_model(kind)
    files = sources_in(compiled(tmp_path, model), "example_board.c")
    status, printed = run_on_rtl(files, Toolchain(host_compiler(), STRICT))
    said = (
        f"{'labels' if 'label' in kind else 'class'}: {', '.join(sorted(answer, key=[*NAMES, 'none'].index))}"
    )
    assert status == 0 and printed.splitlines()[1:-1] == [said] * bool(answer)
