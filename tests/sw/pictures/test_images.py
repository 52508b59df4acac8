import io
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from bitvgg import BitvggError, load_model
from bitvgg.pictures.images import decode_image, image_files, read_image
from support.scenes import BLUE, BLUE_LABEL, LEFT, RED, run_json, run_refused, save, scene

PICTURE = scene((RED, LEFT))
STORED_BY_ORIENTATION = {
    1: PICTURE,
    2: PICTURE[:, ::-1],
    3: PICTURE[::-1, ::-1],
    4: PICTURE[::-1],
    5: PICTURE.swapaxes(0, 1),
    6: np.rot90(PICTURE),
    7: PICTURE[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PICTURE, -1),
}


@pytest.fixture
def shared_images():
    if "BITVGG_SHARED" not in os.environ:
        pytest.skip("BITVGG_SHARED is not set")
    return Path(os.environ["BITVGG_SHARED"]) / "images"


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", STORED_BY_ORIENTATION)
def test_exif_orientation_is_undone(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(tmp_path / f"a.{suffix}", STORED_BY_ORIENTATION[orientation], exif=exif)
    assert np.array_equal(read_image(path), PICTURE)


@pytest.mark.parametrize(
    ("mode", "name"),
    [("CMYK", "a.TIF"), ("CMYK", "a.JPG"), ("P", "a.gif"), ("RGBA", "寫真 é.PNG"), ("RGB", "a.bmp")],
)
def test_colour_modes(tmp_path, mode, name):
    Image.new("RGB", (9, 7), (204, 51, 0)).convert(mode).save(tmp_path / name, quality=100)
    assert np.abs(read_image(tmp_path / name) - np.full((7, 9, 3), (204, 51, 0))).max() <= 1


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), np.array([[0, 0x0101, 0x8080, 0xFFFF]], np.uint16))
    assert read_image(tmp_path / f"a.{suffix}")[0].tolist() == [[level] * 3 for level in (0, 1, 128, 255)]


def test_transparent_parts_lie_on_white(tmp_path):
    alpha = save(tmp_path / "a.png", np.array([[(9, 9, 9, 0), (0, 0, 0, 128), (1, 2, 3, 255)]], np.uint8))
    assert read_image(alpha).tolist() == [[[255] * 3, [127] * 3, [1, 2, 3]]]
    keyed = save(tmp_path / "b.png", np.array([[7, 8]], np.uint8), transparency=7)
    assert read_image(keyed).tolist() == [[[255] * 3, [8] * 3]]


def test_bad_files_name_their_cause(tmp_path):
    whole = save(tmp_path / "a.png", PICTURE).read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + whole[24:29]
    giant = whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]
    for contents, cause in [(b"", "not a JPEG"), (whole[:999], "truncated"), (giant, "128,000,000 pixels")]:
        (tmp_path / "bad.png").write_bytes(contents)
        with pytest.raises(BitvggError, match=cause):
            read_image(tmp_path / "bad.png")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")),
        ("JPEG", {"progressive": True}),
        ("TIFF", {"compression": "tiff_lzw"}),
        ("WEBP", {"lossless": True}),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_file_that_is_cut_anywhere_is_called_truncated(tmp_path, kind, options):
    Image.fromarray(PICTURE).save(file := io.BytesIO(), kind, **options)
    whole = file.getvalue()
    for size in [*range(12, 200), *range(200, len(whole) - 30, 53)]:
        with pytest.raises(BitvggError, match=f"the {kind} file is truncated: it ends after {size:,} bytes"):
            decode_image(whole[:size], "a")
    (tmp_path / "a.png").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(BitvggError, match=f"the {kind} file is truncated"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("kind", "options"), [("JPEG", {}), ("WEBP", {}), ("TIFF", {"compression": "tiff_lzw"})]
)
def test_a_whole_file_that_is_damaged_is_not_called_truncated(kind, options):
    Image.fromarray(PICTURE).save(file := io.BytesIO(), kind, **options)
    whole = file.getvalue()
    with pytest.raises(BitvggError, match=f"the {kind} file is damaged"):
        decode_image(whole[:20] + b"\xff" * 200 + whole[220:], "a")


def test_classify(tmp_path, capsys, model_file):
    files = [save(tmp_path / f"{i}.png", np.full((9, 5, 3), c, np.uint8)) for i, c in enumerate((RED, BLUE))]
    results = run_json(capsys, "classify", model_file, *files)
    for result in results:
        odds = np.exp(np.multiply(result["scores"], load_model(model_file).score_scale))
        assert result.pop("probabilities") == pytest.approx(odds / odds.sum())
    assert results == [
        {"file": str(files[0]), "label": "red", "scores": [2560, -3520, 640]},
        {"file": str(files[1]), "label": BLUE_LABEL, "scores": [-3520, 2560, 640]},
    ]
    assert "no such file" in run_refused(capsys, "classify", model_file, tmp_path / "absent.png")


def test_classify_needs_no_opencv(tmp_path, model_file):
    program = "import sys; sys.modules['cv2'] = None; from bitvgg.cli.main import main; sys.exit(main())"
    image = save(tmp_path / "a.png", PICTURE)
    assert subprocess.run([sys.executable, "-c", program, "classify", model_file, image]).returncode == 0


def test_sample_files_agree_with_opencv(shared_images):
    compared = 0
    for path in image_files(shared_images):
        with Image.open(path) as image:
            if image.has_transparency_data or image.format == "GIF":
                continue
        difference = read_image(path).astype(int) - cv2.imread(str(path))[..., ::-1]
        assert np.abs(difference).max() <= 2, path
        compared += 1
    assert compared > 100


def test_sample_files_pass_through_the_commands(shared_images, capsys, model_file, tmp_path):
    files = image_files(shared_images)
    assert len(run_json(capsys, "classify", model_file, *files)) == len(files)
    detected = run_json(capsys, "detect", model_file, shared_images, "-o", tmp_path / "drawn")
    assert len(detected["frames"]) == len(image_files(tmp_path / "drawn")) == len(files)
    built = run_json(capsys, "dataset", shared_images, "-o", tmp_path / "set", "--copies", 2, "--size", 16)
    assert all(" repeats " in message or "LICENSE" in message for message in built["skipped"])
