"""Processes that each learn from a part of every batch. Threads would wait for each other at every layer."""

from __future__ import annotations

import multiprocessing
import signal
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array

_Report = TypeVar("_Report")


def mean_gradients(
    parameters: Sequence[Tensor], parts: Sequence[Callable[[], Iterator[_Report]]]
) -> Generator[list[_Report], None, None]:
    """Runs each part in a forked process, where it yields a report after each backward pass.

    Yields a pass's reports once `parameters` have its mean gradient. The parts wait meanwhile, and then see
    how the parameters were changed.
    """
    for parameter in parameters:
        parameter.share_memory_()
    context, pipes = multiprocessing.get_context("fork"), []
    with ExitStack() as stack:
        # No pool of threads survives a fork, and OpenCV's can only be stopped before it.
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        for part in parts:
            ours, theirs = context.Pipe()
            pipes.append(stack.enter_context(ours))
            with theirs:
                process = context.Process(target=_work, args=(part, parameters, theirs, pipes), daemon=True)
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        while all(passes := _received(pipes)):
            for number, parameter in enumerate(parameters):
                total = sum(gradients[number] for _, gradients in passes)
                parameter.grad = torch.from_numpy(total / len(parts))
            yield [report for report, _ in passes]
            with suppress(ConnectionError):  # The next reading reports it.
                for pipe in pipes:
                    pipe.send(None)


def _received(pipes: Sequence[Connection]) -> list[tuple[Any, list[Array]]]:
    try:
        return [pipe.recv() for pipe in pipes]
    except (EOFError, OSError) as error:
        raise BitvggError("a training process ended early; if memory ran out, use fewer processes") from error


def _work(
    part: Callable[[], Iterator[object]],
    parameters: Sequence[Tensor],
    pipe: Connection,
    inherited: Sequence[Connection],
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Otherwise `pipe` would stay open after the parent is killed.
    for end in inherited:
        end.close()
    torch.set_num_threads(1)
    with suppress(EOFError, ConnectionError):
        for report in part():
            pipe.send((report, [np.asarray(parameter.grad) for parameter in parameters]))
            pipe.recv()
        pipe.send(())
