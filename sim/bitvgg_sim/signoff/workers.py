"""Forked workers that stop, and stop their simulators, as soon as their pool is left."""

import multiprocessing
import signal
import sys
from multiprocessing.pool import Pool


def worker_pool(jobs: int, tasks_each: int | None = None) -> Pool:
    return multiprocessing.get_context("fork").Pool(jobs, _leave_stopping_to_the_parent, (), tasks_each)


def _leave_stopping_to_the_parent() -> None:
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *details: sys.exit())
