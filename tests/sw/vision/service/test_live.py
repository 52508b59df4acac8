import json
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest

from bitvgg import BitvggError
from bitvgg.pictures.video import LiveFeed, Video, without_secrets
from support.scenes import run_json
from support.serving import wait_until


def test_a_slow_reader_skips_frames(camera):
    def skips():
        before, _ = feed.take(30)
        time.sleep(0.2)
        return feed.take(30)[0] > before + 3

    with closing(LiveFeed(camera.url, print)) as feed:
        wait_until(skips)


def test_a_lost_camera_is_reopened(camera):
    reports = []
    with closing(LiveFeed(camera.url, reports.append)) as feed:
        feed.take(30)
        camera.plugged = False
        wait_until(lambda: not feed.connected)
        feed.take(0)
        assert feed.take(0.1) is None
        camera.plugged = True
        assert feed.take(30)[1].shape == (120, 160, 3)
    assert reports == [f"lost {camera.url}; trying again", f"{camera.url} is back"]


def test_a_camera_that_is_absent_from_the_start_is_an_error_without_its_password(camera):
    camera.plugged = False
    with pytest.raises(BitvggError) as refusal:
        LiveFeed(camera.url.replace("//", "//admin:secret@") + "?key=secret", print)
    assert str(refusal.value) == f"cannot open the camera or stream {camera.url}"
    assert without_secrets("what?.mp4") == "what?.mp4"


def test_detect_counts_what_it_drops(camera, capsys, model_file):
    result = run_json(capsys, "detect", model_file, camera.url, "--frames", 3)
    assert [frame["objects"][0]["label"] for frame in result["frames"]] == ["red"] * 3
    assert result["dropped"] == result["frames"][-1]["frame"] - 2


def test_interrupting_keeps_the_results_and_the_video(camera, model_file, tmp_path):
    command = [sys.executable, "-m", "bitvgg", "detect", model_file, camera.url, "-o", tmp_path / "a.avi"]
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as process:
        try:
            wait_until(lambda: any(tmp_path.glob(".*.avi")))
            time.sleep(1)
        finally:
            process.send_signal(signal.SIGTERM)
        assert json.loads(process.communicate(timeout=60)[0])["frames"]
    with closing(Video(str(tmp_path / "a.avi"))) as video:
        assert process.returncode == 0 and video.read().shape == (120, 160, 3)
