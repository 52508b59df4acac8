"""Pseudo-terminals with something of the test's own at the far end."""

import os
import pty
import select
import threading
import tty
from contextlib import suppress


class FarEnd:
    """Open `device`. `answer` gets what is written there and returns the reply; with silence it gets b""."""

    def __init__(self, answer=lambda data: b""):
        self._answer = answer
        self._ours, self._theirs = pty.openpty()
        tty.setraw(self._theirs)
        self.device = os.ttyname(self._theirs)
        self._plugged = True
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _serve(self):
        with suppress(OSError):
            while self._plugged:
                self._step()
        os.close(self._ours)

    def _step(self):
        ready = select.select([self._ours], [], [], 0.002)[0]
        os.write(self._ours, self._answer(os.read(self._ours, 4096) if ready else b""))

    def pull(self):
        self._plugged = False
        self._thread.join()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.pull()
        os.close(self._theirs)


class Cable(FarEnd):
    """Leads to the terminal `board`. `carried` counts the bytes each way, "to" it and "from" it."""

    def __init__(self, board):
        self._board = os.open(board, os.O_RDWR | os.O_NOCTTY)
        self.carried, self._faults = {"to": 0, "from": 0}, {}
        super().__init__()

    def spoil(self, direction, after, change):
        """`change` gives the bytes that arrive in place of one, so many bytes from now."""
        self._faults[direction] = self.carried[direction] + after, change

    def _step(self):
        ends = {self._ours: ("to", self._board), self._board: ("from", self._ours)}
        for source in select.select(list(ends), [], [], 0.02)[0]:
            (direction, target), data = ends[source], os.read(source, 1024)
            position, change = self._faults.get(direction, (-1, None))
            position -= self.carried[direction]
            self.carried[direction] += len(data)
            if 0 <= position < len(data):
                data = data[:position] + change(data[position]) + data[position + 1 :]
            os.write(target, data)

    def __exit__(self, *exception):
        super().__exit__(*exception)
        os.close(self._board)
