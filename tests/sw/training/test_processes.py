import multiprocessing
import os
from contextlib import closing
from functools import partial

import pytest
import torch

from bitvgg.training.detector.processes import mean_gradients
from bitvgg_golden import BitvggError


def passes(weight, factor):
    for _ in range(3):
        weight.grad = None
        (factor * weight**2).sum().backward()
        yield factor, weight.item()


def test_the_parts_meet_the_same_weights_and_their_gradients_are_averaged():
    weight, seen = torch.nn.Parameter(torch.ones(1)), []
    for reports in mean_gradients([weight], [partial(passes, weight, factor) for factor in (1, 2, 6)]):
        seen.append((reports, weight.grad.item()))
        weight.data += 1
    assert seen == [([(1, value), (2, value), (6, value)], 6 * value) for value in (1, 2, 3)]


def test_no_process_outlives_an_epoch_that_is_left():
    weight = torch.nn.Parameter(torch.ones(1))
    with closing(mean_gradients([weight], [partial(passes, weight, 1)] * 2)) as steps:
        next(steps)
        assert len(multiprocessing.active_children()) == 2
    assert not multiprocessing.active_children()


def test_a_process_that_dies_ends_the_run_with_a_message():
    weight = torch.nn.Parameter(torch.ones(1))
    with pytest.raises(BitvggError, match="ended early"):
        list(mean_gradients([weight], [partial(passes, weight, 1), partial(os._exit, 1)]))
    assert not multiprocessing.active_children()
