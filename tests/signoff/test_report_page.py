"""The validation report, in a real browser."""

import io

import numpy as np
from PIL import Image

from bitvgg.cli.main import main
from bitvgg_golden import make_vectors, save_model, save_vectors
from bitvgg_sim.stimulus.architectures import LayerShape, random_model

PHONE = {"width": 320, "height": 700, "deviceScaleFactor": 1, "mobile": True}


def test_one_differing_pixel_and_the_mismatch_column_show_on_a_phone(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = random_model(
        (224, 224, 1), [LayerShape("conv", 4), *[LayerShape("pool")] * 5, LayerShape("fc", 2)]
    )
    vectors = make_vectors(model, np.zeros((1, 224, 224, 1), np.uint8))
    vectors.outputs[0][0, 150, 40, 1] ^= 1
    save_model(model, "m.bvgg")
    save_vectors(vectors, "v.bvec")
    assert main(["validate", "m.bvgg", "v.bvec", "--report", "r.html"]) == 1
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
    browser.get((tmp_path / "r.html").as_uri())

    assert browser.execute_script("return document.documentElement.scrollWidth") <= PHONE["width"]
    headers = browser.find_elements("css selector", "th")
    column = [header.text for header in headers].index("Mismatches")
    count = browser.find_elements("css selector", "tr.failed td")[column]
    box = browser.find_element("css selector", ".scrolls").rect
    assert count.text == "1" and count.rect["x"] + count.rect["width"] <= box["x"] + box["width"]

    shot = browser.find_element("css selector", "img").screenshot_as_png
    pixels = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int)
    red = np.argwhere(pixels[..., 0] - pixels[..., 1] > 80)
    assert len(red) > 100
    assert np.abs(red.mean(axis=0) - (150, 40)).max() <= 1.5
