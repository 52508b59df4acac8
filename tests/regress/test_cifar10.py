"""The CIFAR-10 test images on the RTL. tests/conftest.py adds up the shards."""

import os
from pathlib import Path

import numpy as np
import pytest

from bitvgg import load_model, make_vectors, open_backend
from bitvgg.data import load_for_model
from bitvgg.validation.comparison import validate
from bitvgg_golden import predict

SHARDS = 50
TRACED_PER_SHARD = 4

pytestmark = pytest.mark.skipif(not os.environ.get("BITVGG_DATA"), reason="BITVGG_DATA is not set")


@pytest.fixture(scope="module")
def accelerator():
    with open_backend("verilator", load_model("cifar10-v2")) as backend:
        yield backend


@pytest.fixture(scope="module")
def split(accelerator):
    return load_for_model(accelerator.model, Path(os.environ["BITVGG_DATA"], "cifar10"))


@pytest.mark.parametrize("shard", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, SHARDS))])
def test_scores_equal_the_golden_model(accelerator, split, shard, record_property):
    size = len(split) // SHARDS
    part, model = split.select(slice(shard * size, (shard + 1) * size)), accelerator.model
    scores, expected = accelerator.predict(part.images), predict(model, part.images)
    report = validate(accelerator, make_vectors(model, part.images[:TRACED_PER_SHARD]))
    record_property("cifar10 images", len(scores))
    record_property("cifar10 right", int((scores.argmax(axis=1) == part.labels).sum()))
    record_property("cifar10 mismatches", int((scores != expected).sum()) + report.mismatches)
    assert np.array_equal(scores, expected)
    assert report.mismatches == 0, report.first_mismatch
