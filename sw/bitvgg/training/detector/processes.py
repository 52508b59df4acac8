"""Processes that each learn from a part of every batch. Threads would wait for each other at every layer."""

from __future__ import annotations

import multiprocessing
import signal
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import TypeVar

import cv2
import torch
from torch import Tensor

from bitvgg_golden import BitvggError

_Batch = TypeVar("_Batch")
_Report = TypeVar("_Report")


def mean_gradients(
    parameters: Sequence[Tensor], backward: Callable[[_Batch], _Report], parts: Sequence[Iterable[_Batch]]
) -> Generator[list[_Report], None, None]:
    """Each step calls `backward` on the next batch of each part, in that part's forked process.

    It yields the results once `parameters` have the mean gradient. The next step sees any change to them.
    """
    pipes: list[Connection] = []
    gradients = [[torch.zeros_like(one.share_memory_()).share_memory_() for one in parameters] for _ in parts]

    def work(part: Iterable[_Batch], found: Sequence[Tensor], pipe: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        # Otherwise `pipe` would stay open after the parent is killed.
        for inherited in pipes:
            inherited.close()
        with suppress(EOFError, ConnectionError):
            for batch in part:
                pipe.recv()
                report = backward(batch)
                for gradient, parameter in zip(found, parameters, strict=True):
                    assert parameter.grad is not None
                    gradient.copy_(parameter.grad)
                pipe.send(report)

    context = multiprocessing.get_context("fork")
    with ExitStack() as stack:
        # The processes need the cores, and no pool of threads survives a fork.
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        torch.set_num_threads(1)
        cv2.setNumThreads(1)
        for part, found in zip(parts, gradients, strict=True):
            ours, theirs = context.Pipe()
            pipes.append(stack.enter_context(ours))
            with theirs:
                process = context.Process(target=work, args=(part, found, theirs), daemon=True)
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        while True:
            try:
                for pipe in pipes:
                    pipe.send(None)
                reports = [pipe.recv() for pipe in pipes]
            except (EOFError, ConnectionError) as error:
                raise BitvggError("a training process ended early; if memory ran out, use fewer") from error
            for parameter, (first, *others) in zip(parameters, zip(*gradients, strict=True), strict=True):
                parameter.grad = sum(others, first) / len(parts)
            yield reports
