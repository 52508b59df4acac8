import errno
import resource
from contextlib import contextmanager

import numpy as np
import pytest

from bitvgg import BitvggError
from bitvgg.pictures import video_writer as module
from bitvgg.pictures.video import Video
from bitvgg.pictures.video_writer import CODECS, video_writer

FRAMES = np.random.default_rng(0).integers(256, size=(12, 120, 160, 3), dtype=np.uint8)


@contextmanager
def room_for(size):
    """Past this size a write fails, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def write(path):
    with video_writer(path, 10) as add:
        for frame in FRAMES:
            add(frame)


@pytest.mark.parametrize("suffix", CODECS)
def test_a_video_that_does_not_fit_is_an_error_and_keeps_the_one_before(tmp_path, capsys, suffix):
    path = tmp_path / f"out{suffix}"
    write(path)
    whole, video = path.read_bytes(), Video(str(path))
    assert [video.read() is None for _ in range(13)] == [False] * 12 + [True]
    for size in (0, len(whole) * 3 // 4, len(whole) - 1):
        with pytest.raises(BitvggError, match=r"cannot write .*: File too large"), room_for(size):
            write(path)
        assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == whole


def test_frames_that_were_lost_while_the_disk_was_full_are_missed(tmp_path):
    with (
        pytest.raises(BitvggError, match=r"only \d+ of 60 frames"),
        video_writer(tmp_path / "a.avi", 10) as add,
    ):
        add(FRAMES[0])
        with room_for(1000):
            for number in range(59):
                add(FRAMES[number % 12])
    assert not list(tmp_path.iterdir())


def test_a_long_recording_stops_soon_after_the_disk_is_full(tmp_path, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(BitvggError, match="No space left"), video_writer(tmp_path / "a.avi", 10) as add:
        add(FRAMES[0, :16, :16])
        monkeypatch.setattr(module.tempfile, "TemporaryFile", full)
        for _ in range(100):
            add(FRAMES[0, :16, :16])
        pytest.fail("it went on")
