"""Writing a video whole or not at all. OpenCV reports no failed write, so the disk and the file are asked."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2

from bitvgg_golden.errors import require
from bitvgg_golden.files import atomic_path, check_writable
from bitvgg_golden.maps import Array
from bitvgg_golden.wording import counted

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
# A recording may go on for days, and should not do so in vain.
_FRAMES_BETWEEN_CHECKS = 100
# More than a full disk has left in a file's last block.
_PROBE_BYTES = 2**16


@contextmanager
def video_writer(path: Path, rate: float) -> Iterator[Callable[[Array], None]]:
    """Yield a function that adds a frame. The file replaces `path` only if the block finishes."""
    suffix = path.suffix.lower()
    require(suffix in CODECS, f"cannot write {path}: give it one of the suffixes {', '.join(CODECS)}")
    check_writable(path)
    with ExitStack() as stack:
        recording: _Recording | None = None

        def add(frame: Array) -> None:
            nonlocal recording
            if recording is None:
                recording = _Recording(path, stack.enter_context(atomic_path(path, suffix)))
                stack.callback(recording.writer.release)
                recording.start(rate, frame)
            recording.add(frame)

        yield add
        if recording:
            recording.finish()


class _Recording:
    def __init__(self, path: Path, partial: Path) -> None:
        self.writer = cv2.VideoWriter()
        self._path, self._partial, self._frames, self._size = path, partial, 0, (0, 0)

    def start(self, rate: float, like: Array) -> None:
        self._size = like.shape[1], like.shape[0]
        self._check_room()
        require(
            self.writer.open(
                str(self._partial), self.writer.fourcc(*CODECS[self._partial.suffix]), rate, self._size
            ),
            f"cannot write {self._path}: OpenCV has no encoder for it; try .avi",
        )

    def add(self, frame: Array) -> None:
        # A camera may come back with another size, and OpenCV would silently drop those frames.
        self.writer.write(cv2.cvtColor(cv2.resize(frame, self._size), cv2.COLOR_RGB2BGR))
        self._frames += 1
        if not self._frames % _FRAMES_BETWEEN_CHECKS:
            self._check_room()

    def finish(self) -> None:
        self.writer.release()
        # If the file cannot grow, its end was cut off, and this raises the cause.
        length = self._partial.stat().st_size
        with self._partial.open("ab") as file:
            file.write(os.urandom(_PROBE_BYTES))
        os.truncate(self._partial, length)
        stored = _stored_frames(self._partial)
        require(
            stored == self._frames,
            f"cannot write {self._path}: only {stored:,} of {counted(self._frames, 'frame')} got to disk",
        )

    def _check_room(self) -> None:
        with tempfile.TemporaryFile(dir=self._partial.parent) as file:
            file.write(os.urandom(_PROBE_BYTES))


def _stored_frames(path: Path) -> int:
    capture, count = cv2.VideoCapture(str(path)), 0
    # Packets as they are stored, which takes no decoding.
    capture.set(cv2.CAP_PROP_FORMAT, -1)
    while capture.grab():
        count += 1
    capture.release()
    return count
