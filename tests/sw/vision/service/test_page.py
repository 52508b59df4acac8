"""The page, in a real browser against the real command."""

import asyncio
import signal
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import numpy as np
import pytest
from selenium.webdriver.support.wait import WebDriverWait

from bitvgg import open_backend, save_model
from bitvgg.vision.detection.by_regions import RegionDetector
from bitvgg.vision.detection.overlay import Painter
from bitvgg.vision.service.server import Service
from bitvgg.vision.service.uploads import Limits
from support.scenes import BLUE, BLUE_LABEL, LEFT, RED, RIGHT, colour_model, save, save_video, scene
from support.serving import serving

TOKEN = "a-long-enough-token"
MARKUP_LABEL = "<b>red</b>"
PHONE = {"width": 390, "height": 660, "deviceScaleFactor": 1, "mobile": True}
STALE_WITHIN_SECONDS = 5
HOLD_FIRST_UPLOAD = """
    const send = fetch, held = new Promise((resolve) => (window.letGo = resolve));
    window.fetch = async (path, options) => (options.body && (await held), send(path, options));
"""


class Page:
    def __init__(self, browser):
        self.browser = browser

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def wait_for(self, selector, text, seconds=60):
        WebDriverWait(self.browser, seconds, 0.05).until(
            lambda _: text in self.text(selector), f"{selector} never said {text!r}"
        )

    def text(self, selector):
        return self.browser.execute_script("return document.querySelector(arguments[0]).innerText", selector)

    def choose(self, *paths):
        self["#file"].send_keys("\n".join(map(str, paths)))

    def drop(self, *paths):
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            self.browser.execute_cdp_cmd(
                "Input.dispatchDragEvent", {"type": step, "x": 100, "y": 100, "data": data}
            )

    def enter_token(self, token):
        self["#token"].send_keys(token + "\n")

    def statuses(self):
        return [line.text for line in self.browser.find_elements("css selector", "#upload .status")]

    def is_on_screen(self, selector):
        box = self.browser.execute_script("return arguments[0].getBoundingClientRect()", self[selector])
        return box["height"] and round(box["top"]) >= 0 and round(box["bottom"]) <= PHONE["height"]

    def uploads_sent(self):
        names = self.browser.execute_script(
            "return performance.getEntriesByType('resource').map(one => one.name)"
        )
        return sum("/detect" in name for name in names)

    def looks_live(self):
        findings = self["#live .findings"]
        return findings.is_displayed() and findings.value_of_css_property("opacity") == "1"


@pytest.fixture
def page(browser):
    return Page(browser)


@pytest.fixture
def red(tmp_path):
    return save(tmp_path / "red.png", scene((RED, LEFT)))


@pytest.fixture
def blue(tmp_path):
    return save(tmp_path / "寫真.PNG", scene((BLUE, RIGHT)))


@pytest.fixture
def video(tmp_path):
    return save_video(tmp_path / "a.avi", [scene((RED, LEFT))] * 5, rate=5)


def test_sign_in_watch_and_upload(page, blue, tmp_path):
    save_model(colour_model((MARKUP_LABEL, BLUE_LABEL, "background")), tmp_path / "model.bvgg")
    video = save_video(tmp_path / "a.avi", [scene((RED, LEFT))] * 5 + [scene()] * 6, rate=5)
    with serving(tmp_path / "model.bvgg", "--source", video, "--token", TOKEN) as server:
        page.browser.get(server.url)
        page.wait_for("#sign-in", "Enter the server's token")
        page.enter_token("wrong")
        page.wait_for("#sign-in", "That token is wrong")
        assert page["#token"].get_property("value") == ""
        page.enter_token(TOKEN)
        page.wait_for("#live ul", MARKUP_LABEL)
        page.wait_for("#live", "No objects")
        assert not page["#sign-in"].is_displayed()

        page.choose(blue)
        page.wait_for("#upload", BLUE_LABEL)
        WebDriverWait(page.browser, 60).until(
            lambda _: page["#upload img"].get_property("naturalWidth") == 160
        )


def test_it_follows_a_server_that_stops_and_comes_back_with_or_without_a_source(page, model_file, video):
    with serving(model_file) as server:
        page.browser.get(server.url)
        page.wait_for("#live", "No camera")
    page.wait_for("#live", "The server does not answer")
    with serving(model_file, "--source", video, port=server.port):
        page.wait_for("#live", "1 object")
        assert page.looks_live()
    page.wait_for("#live", "Stale: the server does not answer")
    with serving(model_file, port=server.port):
        page.wait_for("#live", "No camera")
        assert not page["#live img"].is_displayed()


def test_a_paused_server_makes_the_frame_stale(page, model_file, video):
    with serving(model_file, "--source", video) as server:
        page.browser.get(server.url)
        page.wait_for("#live", "1 object")
        server.send_signal(signal.SIGSTOP)
        page.wait_for("#live", "Stale: the server does not answer", STALE_WITHIN_SECONDS)
        assert not page.looks_live() and " s old" in page.text("#live")
        server.send_signal(signal.SIGCONT)
        page.wait_for("#live", "1 object")
        assert "s old" not in page.text("#live")


def test_a_stream_that_drops_or_freezes_and_returns(page, model_file, camera):
    with serving(model_file, "--source", camera.url) as server:
        page.browser.get(server.url)
        page.wait_for("#live", "1 object")
        camera.plugged = False
        page.wait_for("#live", "Stale: the camera is lost")
        assert not page.looks_live()
        camera.plugged = True
        page.wait_for("#live", "1 object")
        assert page.looks_live()

        camera.frozen = True
        page.wait_for("#live", "Stale", STALE_WITHIN_SECONDS)
        # A new visitor must not take the server's last frame for a new one.
        page.browser.refresh()
        page.wait_for("#live", "red")
        assert not page.looks_live()
        camera.frozen = False
        page.wait_for("#live", "1 object")
    assert f"lost {camera.url}" in server.log and f"{camera.url} is back" in server.log


def test_a_new_token_clears_the_complaint_and_sends_what_waited(page, model_file, red):
    with serving(model_file, "--token", TOKEN) as server:
        page.browser.get(server.url)
        page.wait_for("#sign-in", "Enter the server's token")
        page.enter_token(TOKEN)
        page.wait_for("#live", "No camera")
    with serving(model_file, "--token", TOKEN[::-1], port=server.port):
        page.wait_for("#sign-in", "That token is wrong")
        page.choose(red)
        page.wait_for("#upload", "red.png: waiting for the token")
        page.enter_token(TOKEN[::-1])
        page.wait_for("#upload", "red.png: 1 object")
        page.wait_for("#live", "No camera")
        assert "token" not in page.text("body").lower()


def test_each_file_gets_a_result_under_its_name(page, model_file, red, blue, tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "<i>text.png").write_text("text")
    (tmp_path / "huge.png").write_bytes(bytes(40 * 2**20 + 1))
    (tmp_path / "album").mkdir()
    cut = [save(tmp_path / f"cut.{suffix}", scene()) for suffix in ("jpg", "tif", "webp")]
    for path in cut:
        path.write_bytes(path.read_bytes()[:20])
    with serving(model_file) as server:
        page.browser.get(server.url)
        page.drop(
            red, *(tmp_path / name for name in ("empty.jpg", "<i>text.png", "huge.png", "album")), *cut, blue
        )
        page.wait_for("#upload", BLUE_LABEL)
        assert page.statuses() == [
            "red.png: 1 object",
            "empty.jpg: the upload is empty",
            "<i>text.png: cannot read the upload: not a JPEG, PNG, BMP, GIF, TIFF, WEBP or PPM image",
            "huge.png: the upload passes the limit of 40 MiB",
            "album: this is a folder, or a file that cannot be read",
            *(
                f"{path.name}: cannot read the upload: the {kind} file is truncated: "
                "it ends after 20 bytes, before the picture does"
                for path, kind in zip(cut, ("JPEG", "TIFF", "WEBP"), strict=True)
            ),
            "寫真.PNG: 1 object",
        ]
        assert page.uploads_sent() == 7

        server.send_signal(signal.SIGSTOP)
        page.choose(red)
        page.drop(blue)
        page.wait_for("#upload", "寫真.PNG: waiting…")
        page.wait_for("#upload", "red.png: waiting for the server…")
        assert BLUE_LABEL not in page.text("#upload") and not page["#upload img"].is_displayed()
        server.send_signal(signal.SIGCONT)
        page.wait_for("#upload", BLUE_LABEL)
        assert page.statuses() == ["red.png: 1 object", "寫真.PNG: 1 object"]


def test_on_a_phone_the_result_is_on_the_screen_and_the_page_keeps_its_width(page, model_file, tmp_path):
    upright = np.rot90(scene((RED, LEFT))).repeat(4, 0).repeat(4, 1)
    video = save_video(tmp_path / "a.avi", [upright] * 5, rate=5)
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
    with serving(model_file, "--source", video) as server:
        page.browser.get(server.url)
        page.wait_for("#live", "1 object")
        page.choose(save(tmp_path / ("IMG_" * 30 + ".png"), upright))
        page.wait_for("#upload", "1 object")
        WebDriverWait(page.browser, 10).until(
            lambda _: all(page.is_on_screen(f"#upload {part}") for part in (".status", "img", "ul"))
        )
        assert page.browser.execute_script("return document.documentElement.scrollWidth") == PHONE["width"]
        assert not page["#notice"].is_displayed()
    page.wait_for("#notice", "The server does not answer")
    assert page.is_on_screen("#notice") and not page.is_on_screen("#live .status")
    page.browser.execute_script("scrollTo(0, document.body.scrollHeight)")
    assert page.is_on_screen("#notice")


class HoldsBlue(RegionDetector):
    """Keeps a blue picture until it is let go."""

    def __init__(self):
        super().__init__(open_backend("golden", colour_model()))
        self.let_go = threading.Event()

    def detect(self, picture, watch):
        objects = super().detect(picture, watch)
        if objects[0].label == BLUE_LABEL:
            self.let_go.wait(60)
        return objects


@contextmanager
def serving_in_a_thread(detector, **limits):
    """Yields the port."""
    started, stop = Future(), threading.Event()

    async def run():
        service = Service(detector, Painter(colour_model().class_names), None, None, Limits(**limits))
        async with service.listening("127.0.0.1", 0) as bound:
            started.set_result(bound)
            await asyncio.to_thread(stop.wait)

    thread = threading.Thread(target=asyncio.run, args=(run(),))
    thread.start()
    try:
        yield started.result(60)
    finally:
        detector.let_go.set()
        stop.set()
        thread.join()


def test_a_picture_that_takes_too_long_gives_way_to_the_next(page, red, blue):
    with serving_in_a_thread(HoldsBlue(), result_seconds=2) as port:
        page.browser.get(f"http://127.0.0.1:{port}")
        page.choose(blue, red)
        page.wait_for("#upload", "red.png: 1 object")
        assert page.statuses()[0] == "寫真.PNG: no result came within 2 s"


def test_a_batch_outlasts_a_restart(page, model_file, red, blue):
    with serving(model_file, status=-signal.SIGKILL) as server:
        page.browser.get(server.url)
        # The page's first upload meets a server that has stopped, and that then dies with it.
        page.browser.execute_script(HOLD_FIRST_UPLOAD)
        page.choose(red, blue, red)
        page.wait_for("#upload", "red.png: examining…")
        server.send_signal(signal.SIGSTOP)
        page.browser.execute_script("letGo()")
        server.kill()
    page.wait_for("#upload", "red.png: waiting for the server…")
    with serving(model_file, port=server.port):
        WebDriverWait(page.browser, 60, 0.05).until(lambda _: "…" not in page.text("#upload"))
        assert page.statuses() == ["red.png: 1 object", "寫真.PNG: 1 object", "red.png: 1 object"]
        WebDriverWait(page.browser, 60, 0.05).until_not(lambda _: page["#notice"].is_displayed())
