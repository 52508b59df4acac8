"""Every command takes just the requantizers that the engine runs."""

import json
from pathlib import Path

import numpy as np
import pytest

from bitvgg import Model, save_model
from bitvgg_golden import Conv, Requantizer, load_vectors
from bitvgg_golden.model import identity_table

BUNDLE = "bundle edge.bvgg edge.bvec -o board"
MULTIPLIER_RULE = "the limit is from -2^34 to 2^34 - 1"


def save_with(multiplier, shift):
    """Its one code steps between the sums of black and of white."""
    terms = Requantizer(*np.array([[multiplier], [(1 << shift) - 100 * multiplier], [shift]]))
    layer = Conv(np.ones((1, 1, 1, 1), np.int8), terms, 8)
    save_model(Model((2, 2, 1), identity_table(1), 8, [layer], ()), "edge.bvgg")


@pytest.mark.parametrize(
    ("multiplier", "shift"), [(1, 48), (2**34 - 1, 48), (-(2**34), 48), (-(2**34), 24), (2**10 - 1, 0)]
)
def test_what_info_and_bundle_take_runs_exactly(bitvgg, multiplier, shift):
    save_with(multiplier, shift)
    assert bitvgg("info edge.bvgg")[0] == 0
    assert bitvgg("vectors edge.bvgg -o edge.bvec")[::2] == (0, "")
    assert len(np.unique(load_vectors("edge.bvec").outputs[0])) > 1
    assert bitvgg("validate edge.bvgg edge.bvec --config tiny")[0] == 0
    # The overlay is the last thing that it asks for.
    assert "absent.bit" in bitvgg(f"{BUNDLE} --bitstream absent.bit")[2]


@pytest.mark.parametrize(
    ("multiplier", "shift", "reason"),
    [
        (1, 49, "a shift of 49; the limit is 48, or 24 for scores"),
        (2**34, 48, f"the multiplier is {2**34} at a shift of 48; {MULTIPLIER_RULE}"),
        (-(2**34) - 1, 48, f"the multiplier is {-(2**34) - 1} at a shift of 48; {MULTIPLIER_RULE}"),
        (2**10, 0, f"the multiplier is {2**34} at a shift of 24; {MULTIPLIER_RULE}"),
    ],
)
def test_what_the_engine_refuses_they_refuse_and_vectors_warns_of(bitvgg, multiplier, shift, reason):
    save_with(multiplier, shift)
    reason = f"conv1: channel 0: {reason}"
    status, out, err = bitvgg("vectors edge.bvgg -o edge.bvec --json")
    assert (status, err) == (0, f"bitvgg: warning: the engine refuses {reason}\n")
    assert json.loads(out)["refusals"] == [reason]
    for line in ("info edge.bvgg", BUNDLE, "validate edge.bvgg edge.bvec --config tiny"):
        assert bitvgg(line)[::2] == (2, f"bitvgg: {reason}\n"), line
    assert not Path("board").exists()
