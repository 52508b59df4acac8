import multiprocessing
import os
from contextlib import closing

import pytest
import torch

from bitvgg.training.detector.processes import mean_gradients
from bitvgg_golden import BitvggError


def steps_of(weight, *parts):
    """A batch is a factor of the weight's square. At 0, its process dies."""

    def backward(factor):
        if not factor:
            os._exit(1)
        weight.grad = None
        (factor * weight**2).sum().backward()
        return factor, weight.item()

    return closing(mean_gradients([weight], backward, parts))


def test_the_parts_meet_the_same_weights_and_their_gradients_are_averaged():
    weight = torch.nn.Parameter(torch.ones(1))
    with steps_of(weight, [1] * 4, [2] * 4, [6] * 4) as steps:
        for value in (1, 2, 3):
            assert next(steps) == [(1, value), (2, value), (6, value)] and weight.grad == 6 * value
            weight.data += 1
        assert len(multiprocessing.active_children()) == 3
    assert not multiprocessing.active_children()


def test_a_process_that_dies_ends_the_run_with_a_message():
    with steps_of(torch.nn.Parameter(torch.ones(1)), [1, 1], [1, 0]) as steps:
        next(steps)
        with pytest.raises(BitvggError, match="ended early"):
            next(steps)
    assert not multiprocessing.active_children()
