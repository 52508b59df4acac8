"""Batches, swaps and memory, on the real pynq package."""

import numpy as np
import pytest

from bitvgg import BitvggError
from bitvgg.backends.accelerator import Accelerator
from bitvgg.runtime import driver
from bitvgg.runtime.pynq_bus import PynqBus
from bitvgg_golden import trace
from bitvgg_sim.stimulus.architectures import LayerShape, random_model
from support.pynq_board import images_for, is_right, small_model, spilling_model


def allocated(board):
    return sum(len(buffer.cpu) for buffer in board.bus.device.buffers)


def test_repeated_calls_of_any_size_are_right(board):
    for seed, count in enumerate([3, 1, 0, 13, 13, 2, 1]):
        assert is_right(board, count, seed)
        images = images_for(board.model, count, 100 + seed)
        for actual, expected in zip(board.trace(images), trace(board.model, images), strict=True):
            np.testing.assert_array_equal(actual, expected)
            assert actual.dtype == expected.dtype


def test_results_stay_as_they_are_after_later_calls_and_closing(board):
    images = images_for(board.model, 2)
    layers = board.trace(images)
    board.trace(255 - images)
    board.close()
    assert all(map(np.array_equal, layers, trace(board.model, images)))


def test_strided_and_read_only_images_are_taken(board):
    images = images_for(board.model, 6)[::2, ::-1, :, ::-1]
    images.flags.writeable = False
    np.testing.assert_array_equal(board.predict(images), trace(board.model, images)[-1])


def test_memory_does_not_grow_with_the_batch(board, monkeypatch):
    monkeypatch.setattr(driver, "BATCH_BYTES", 1024)
    assert is_right(board, 9)
    before = allocated(board)
    assert is_right(board, 43)
    assert allocated(board) == before


def test_models_swap_without_leaking_memory(board):
    assert is_right(board)
    before = allocated(board)
    for model in (small_model(2), spilling_model(), small_model(3), small_model(1)):
        board.load(model)
        assert board.model is model
        assert is_right(board)
    assert allocated(board) == before


def test_scarce_memory_makes_batches_smaller(board):
    board.trace(images_for(board.model, 2))
    assert is_right(board, 1)
    board.bus.device.pool_bytes = allocated(board)
    assert is_right(board, 50)


def test_with_no_memory_a_call_says_so_and_the_next_is_right(board):
    device = board.bus.device
    device.pool_bytes, plenty = allocated(board), device.pool_bytes
    with pytest.raises(BitvggError, match="of contiguous memory free"):
        is_right(board)
    device.pool_bytes = plenty
    assert is_right(board)


def test_a_swap_that_finds_no_memory_keeps_the_old_model(board):
    assert is_right(board)
    board.bus.device.pool_bytes = allocated(board)
    with pytest.raises(BitvggError, match="of contiguous memory free"):
        board.load(spilling_model())
    assert board.model is small_model()
    assert is_right(board)


def test_a_model_beyond_the_engine_keeps_the_old_model(board):
    with pytest.raises(BitvggError, match="the limit is"):
        board.load(random_model((2, 700, 1), [LayerShape("fc", 2)]))
    assert board.model is small_model()
    assert is_right(board)


def test_closing_frees_everything_and_is_final(board):
    assert is_right(board)
    board.close()
    board.close()
    assert allocated(board) == 0
    for call in (lambda: is_right(board), lambda: board.load(small_model())):
        with pytest.raises(BitvggError, match="closed"):
            call()


def test_with_room_for_one_image_a_batch_runs_them_in_turn(board):
    assert is_right(board, 1)
    board.bus.device.pool_bytes = allocated(board)
    assert is_right(board, 3)


def test_nothing_runs_before_a_model_is_loaded(device, bitstream):
    with Accelerator(PynqBus(bitstream, device.pause)) as board:
        for call in (lambda: board.predict(images_for(small_model(), 1)), board.input_buffer):
            with pytest.raises(BitvggError, match="no model is loaded"):
                call()
