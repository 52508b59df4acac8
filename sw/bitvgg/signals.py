"""What happens on a signal that would end the process at once.

One that is ignored, as under nohup, or that has a handler of the program's own, is always left as it is.
"""

import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_STOP_SIGNALS = [member for member in signal.Signals if member.name in ("SIGTERM", "SIGHUP")]
_FATAL_SIGNALS = _STOP_SIGNALS + [
    member
    for member in signal.Signals
    if member.name in ("SIGINT", "SIGQUIT", "SIGPIPE", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGXCPU")
]
_last_acts: list[Callable[[], object]] = []


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.number = number


@contextmanager
def stop_signals_interrupt() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that the same clean-up runs."""
    with ExitStack() as restore:
        if _may_set_handlers():
            for number in _STOP_SIGNALS:
                if signal.getsignal(number) in (signal.SIG_DFL, _act_and_die):
                    restore.callback(signal.signal, number, signal.signal(number, _interrupt))
        yield


def add_last_act(act: Callable[[], object]) -> None:
    """Call `act` before a signal ends this process, which it then does as it would have."""
    _last_acts.append(act)
    if _may_set_handlers():
        caught = _caught_signals()
        for number in _FATAL_SIGNALS:
            if signal.getsignal(number) == signal.SIG_DFL and not caught >> (number - 1) & 1:
                signal.signal(number, _act_and_die)


def remove_last_act(act: Callable[[], object]) -> None:
    _last_acts.remove(act)
    if not _last_acts and _may_set_handlers():
        for number in _FATAL_SIGNALS:
            if signal.getsignal(number) is _act_and_die:
                signal.signal(number, signal.SIG_DFL)


def _may_set_handlers() -> bool:
    return threading.current_thread() is threading.main_thread()


def _caught_signals() -> int:
    """Linux's mask. Python does not see a handler that C code has set, such as `faulthandler`'s."""
    with suppress(OSError):
        if found := re.search(rb"SigCgt:\s*(\w+)", Path("/proc/self/status").read_bytes()):
            return int(found[1], 16)
    return 0


def _interrupt(number: int, frame: object) -> None:
    # `timeout` and a closing terminal both signal twice, and the second must not cut the clean-up short.
    if not isinstance(sys.exc_info()[1], KeyboardInterrupt):
        raise Stopped(number)


def _act_and_die(number: int, frame: object) -> None:
    # A handler that the program set later may call the one before it, and then means to live on.
    if signal.getsignal(number) is not _act_and_die:
        return
    signal.signal(number, signal.SIG_IGN)
    for act in list(_last_acts):
        with suppress(BaseException):
            act()
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    # Linux spares the first process of a container.
    os._exit(128 + number)
