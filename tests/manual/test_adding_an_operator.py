"""Runs the operator of docs/adding-an-operator.md, with no change to any other code."""

import re
from pathlib import Path

import numpy as np
import pytest

import bitvgg
from bitvgg.compiler import lower, refusals
from bitvgg_golden import trace
from bitvgg_golden.operators import pools
from bitvgg_sim.stimulus.graph_builder import GraphBuilder

PAGE = (Path(__file__).parents[2] / "docs/adding-an-operator.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def pad():
    in_golden, in_compiler = re.findall(r"```python\n(.*?)```", PAGE, re.S)
    names = dict(vars(pools))
    exec(in_golden, names)
    exec(in_compiler, {**vars(lower), "Pad": names["Pad"]})
    return names["Pad"]


def test_it_runs_on_the_rtl_among_other_operators(pad):
    graph = GraphBuilder((5, 4, 3), np.random.default_rng(0))
    padded = graph.append(pad((1, 2, 0, 3), 77), 0)
    again = graph.append(pad(2, 3), graph.conv(padded, 11, bits=2))
    graph.dense(graph.pool(again), 3, bits=8)
    model = graph.model()
    expected = trace(model, graph.images)
    assert np.array_equal(
        expected[0], np.pad(graph.codes[0], ((0, 0), (1, 0), (2, 3), (0, 0)), constant_values=77)
    )
    with bitvgg.open_backend("verilator", model, config="tiny") as backend:
        assert [layer.tolist() for layer in backend.trace(graph.images)] == [
            layer.tolist() for layer in expected
        ]


def test_its_limit_is_a_refusal_that_names_it(pad):
    graph = GraphBuilder((2, 2, 1), np.random.default_rng(0))
    graph.append(pad(33), 0)
    assert list(map(str, refusals(graph.model()))) == ["pad1: padding of 33; the limit is 32"]
