"""Video files, cameras and streams, as RGB frames."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array

CAMERA_SIZE = (640, 480)
STREAM_TIMEOUT_MS = 5000
RECONNECT_SECONDS = 1.0
DEFAULT_RATE = 25.0


def is_live(source: str) -> bool:
    """A camera's number or device, or a URL. A file of that name wins."""
    if Path(source).is_file() or Path(source).is_dir():
        return False
    return source.isdecimal() or "://" in source or Path(source).is_char_device()


def without_secrets(source: str) -> str:
    return re.sub(r"(?<=://).*@|\?.*", "", source) if "://" in source else source


class Video:
    """An open file, camera or stream."""

    def __init__(self, source: str) -> None:
        self.live = is_live(source)
        if not self.live and not Path(source).is_file():
            raise BitvggError(f"{source} is not a file, a camera's number or a URL")
        self._capture = _capture(source, self.live)
        if not self._capture.isOpened():
            kind = "camera or stream" if self.live else "video"
            raise BitvggError(f"cannot open the {kind} {without_secrets(source)}")
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.rate = rate if 0 < rate <= 1000 else DEFAULT_RATE
        self.length = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def read(self) -> Array | None:
        """The next frame, or None at the end."""
        ok, frame = self._capture.read()
        return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) if ok else None

    def close(self) -> None:
        self._capture.release()


class LiveFeed:
    """Keeps only the newest frame of a source, and reopens the source whenever it is lost.

    A video file plays at its own rate, over and over. `report` hears of each loss and recovery.
    """

    def __init__(self, source: str, report: Callable[[str], None]) -> None:
        self.connected = True
        self._source, self._report = source, report
        self._newest: tuple[int, Array] | None = None
        self._arrival, self._closing = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._run, args=(Video(source),), daemon=True)
        self._thread.start()

    def take(self, timeout: float) -> tuple[int, Array] | None:
        """The newest frame not yet taken, with its number. Gaps in the numbers are dropped frames."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._newest is not None, timeout)
            newest, self._newest = self._newest, None
        return newest

    def close(self) -> None:
        self._closing.set()
        self._thread.join(STREAM_TIMEOUT_MS / 1000 + 1)

    def _run(self, video: Video | None) -> None:
        number = 0
        while video is not None:
            first = number
            while not self._closing.is_set() and (frame := video.read()) is not None:
                self._set_connected(True)
                with self._arrival:
                    self._newest, number = (number, frame), number + 1
                    self._arrival.notify()
                if not video.live:
                    self._closing.wait(1 / video.rate)
            video.close()
            video = self._reopened(lost=video.live or number == first)

    def _reopened(self, lost: bool) -> Video | None:
        while not self._closing.is_set():
            if lost:
                self._set_connected(False)
                self._closing.wait(RECONNECT_SECONDS)
            try:
                return None if self._closing.is_set() else Video(self._source)
            except BitvggError:
                lost = True
        return None

    def _set_connected(self, connected: bool) -> None:
        if connected != self.connected:
            self.connected = connected
            name = without_secrets(self._source)
            self._report(f"{name} is back" if connected else f"lost {name}; trying again")


def _capture(source: str, live: bool) -> Any:
    if not live:
        return cv2.VideoCapture(str(Path(source).absolute()))
    if "://" in source:
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, STREAM_TIMEOUT_MS]
        limits += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, STREAM_TIMEOUT_MS]
        return cv2.VideoCapture(source, cv2.CAP_FFMPEG, limits)
    camera = cv2.VideoCapture(min(int(source), 99)) if source.isdecimal() else cv2.VideoCapture(source)
    camera.set(cv2.CAP_PROP_FRAME_WIDTH, CAMERA_SIZE[0])
    camera.set(cv2.CAP_PROP_FRAME_HEIGHT, CAMERA_SIZE[1])
    return camera
