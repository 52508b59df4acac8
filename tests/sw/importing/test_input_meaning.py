"""Each source of knowledge about an input, alike for every importer."""

import re
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

from bitvgg import BitvggError, load_model, open_backend, qonnx, to_images
from bitvgg.conventions import InputRange
from bitvgg.litert import import_model
from bitvgg_golden import model_hash, predict
from support import litert_graphs, onnx_graphs
from support.colour_networks import COLOURS, FEEDS, onnx_network, write_pictures
from support.onnx_graphs import random_images

CLASSES = f"--classes {','.join(COLOURS)}"
PIXELS = random_images((4, 4, 3))


@pytest.mark.parametrize(("feed", "white"), [("unit", 255), ("centred", 255), ("raw", 255), ("raw", 184)])
def test_a_plain_range_shows_the_convention_and_is_not_stretched(bitvgg, network, feed, white):
    report = bitvgg(f"import {network(feed, white=white)} -o m.bvgg {CLASSES}")
    assert report["convention"]["known_from"] == "range"
    assert bitvgg("eval m.bvgg --data data")["accuracy"] == 100
    assert abs(int(load_model("m.bvgg").input_table[0, 92]) - 92 * 255 / white) <= 1


@pytest.mark.parametrize(
    ("feed", "name", "order"),
    [("imagenet", "ImageNet", "rgb"), ("caffe", "Caffe", "bgr"), ("unit bgr", "0 to 1", "bgr")],
)
def test_labelled_data_show_the_convention(bitvgg, network, feed, name, order):
    report = bitvgg(f"import {network(feed)} -o m.bvgg {CLASSES} --data data")
    assert name in report["convention"]["name"] and report["convention"]["channel_order"] == order
    assert min(row["accuracy"] for row in report["conventions"]) < 50
    assert report["accuracy"] == bitvgg("eval m.bvgg --data data")["accuracy"] == 100


def test_the_choice_is_made_on_training_pictures(bitvgg, network):
    write_pictures(Path("swapped/train"))
    write_pictures(Path("swapped/test"), {name: colour[::-1] for name, colour in COLOURS.items()})
    text = bitvgg.text(f"import {network('unit')} -o m.bvgg {CLASSES} --data swapped")
    assert "* 100.0%  0 to 1 (--scale 1/255)\n" in text and "40 training pictures" in text
    assert "Accuracy: 60.00%" in text


def test_data_on_which_no_convention_beats_chance_are_refused(bitvgg, network):
    write_pictures(Path("alike/test"), dict.fromkeys(COLOURS, (60, 60, 60)))
    assert "chance" in bitvgg.refusal(f"import {network('unit')} -o m.bvgg {CLASSES} --data alike")
    assert not Path("m.bvgg").exists()


@pytest.mark.parametrize(("feed", "shown"), [("imagenet", "from -2.1"), ("caffe", "from -123.9 to 150.8")])
def test_an_unknown_convention_takes_numbers_and_its_advice_works(bitvgg, network, feed, shown):
    path = network(feed)
    assert not bitvgg(f"import {path} -o m.bvgg {CLASSES}")["is_picture"]
    np.save("pixels.npy", PIXELS)
    for line in (
        "detect m.bvgg data/test/red/0.png",
        "serve m.bvgg --port 0",
        "eval m.bvgg --data data",
        "vectors m.bvgg --data data -o x.bvec",
        "run m.bvgg pixels.npy -o y.npy",
        f"import {path} -o m.bvgg --inputs pixels.npy",
        f"import {path} -o m.bvgg --channel-order bgr",
        "classify m.bvgg data/test/red/0.png",
    ):
        message = bitvgg.refusal(line)
        assert shown in message
    bitvgg("vectors m.bvgg -o x.bvec")
    options = re.search(r"\((--scale.*?)\)", message)[1]
    bitvgg(f"import {path} -o m.bvgg {CLASSES} {options}")
    assert bitvgg("eval m.bvgg --data data")["accuracy"] == 100


def test_a_bgr_network_takes_rgb_pixels_and_its_own_floats(bitvgg, network):
    path = network("caffe")
    options = "--scale 1 --mean 103.939,116.779,123.68 --channel-order BGR"
    bitvgg(f"import {path} -o m.bvgg {CLASSES} {options}")
    model, pixels = load_model("m.bvgg"), np.array(list(COLOURS.values()), np.uint8)[:, None, None]
    pixels = np.tile(pixels, (1, 4, 4, 1))
    values = FEEDS["caffe"](pixels).astype(np.float32)
    values = values.transpose(0, 3, 1, 2) if path.suffix == ".onnx" else values
    assert predict(model, pixels).argmax(axis=1).tolist() == [0, 1, 2, 3, 4]
    assert np.array_equal(
        open_backend("golden", model).run(values), open_backend("golden", model).run(pixels)
    )
    assert np.array_equal(predict(model, to_images(model, values)), predict(model, pixels))


@pytest.mark.parametrize("groups", [1, None])
def test_bgr_costs_a_layer_only_where_no_weights_can_take_it(tmp_path, groups):
    graph = litert_graphs.Graph((4, 4, 3), scale=1 / 255, zero=-128)
    graph.conv(graph.conv(0, 3, groups=groups))
    model = import_model(path := graph.save(tmp_path / "a.tflite"), channel_order="bgr")
    fed = (PIXELS[..., ::-1] ^ 128).view(np.int8)
    assert len(model.layers) == (2 if groups else 3)
    for batch in (PIXELS, fed):
        assert np.array_equal(
            open_backend("golden", model).run(batch), litert_graphs.litert_values(path, fed)[0]
        )


@pytest.mark.parametrize("options", ["--mean 123.7 --std 58", "--scale 1", "--scale 1/65025"])
def test_options_that_reach_a_sliver_are_refused(bitvgg, network, options):
    assert "sliver" in bitvgg.refusal(f"import {network('imagenet')} -o m.bvgg {options}")


def test_an_input_without_a_quantizer_is_not_guessed(tmp_path):
    path = onnx_graphs.Graph(3, 4, 4).dense(48, 3).save(tmp_path)
    with pytest.raises(BitvggError, match=r"range is unknown.*--scale"):
        qonnx.import_model(path)
    with pytest.raises(BitvggError, match="sliver"):
        qonnx.import_model(path, mean=123)


@pytest.mark.parametrize("feed", ["unit", "imagenet"])
def test_data_show_the_convention_of_an_input_without_a_quantizer(bitvgg, tmp_path, feed):
    path = onnx_network(tmp_path, feed, has_quantizer=False)
    assert bitvgg(f"import {path} -o m.bvgg {CLASSES} --data data")["accuracy"] == 100


def test_bytes_with_no_scale_are_pixels(tmp_path):
    graph = onnx_graphs.Graph(3, 4, 4, kind=TensorProto.UINT8).op("Cast", to=TensorProto.FLOAT).dense(48, 3)
    model = qonnx.import_model(graph.save(tmp_path))
    assert model.source_input.is_picture and model.input_table[0].tolist() == list(range(256))


def test_within_one_step_the_code_is_the_pixel(tmp_path):
    graph = litert_graphs.Graph((4, 4, 3), scale=1 / 128, zero=0)
    graph.dense(0)
    assert import_model(graph.save(tmp_path / "a.tflite")).input_table[0].tolist() == list(range(256))


@pytest.mark.parametrize(
    ("shape", "dtype", "low", "high"),
    [
        ((49, 40, 1), "int8", 0, 26),
        ((128, 3, 1), "int8", -1, 1),
        ((49, 10, 1), "int8", -123, 26),
        ((8, 8, 3), "uint8", 0, 26),
    ],
)
def test_a_range_or_shape_that_no_picture_has_is_numbers(bitvgg, shape, dtype, low, high):
    scale = (high - low) / 255
    graph = litert_graphs.Graph(shape, dtype, scale, round(-low / scale) + np.iinfo(dtype).min)
    graph.softmax(graph.dense(graph.quantize(0, "int8", scale, -128) if dtype == "uint8" else 0))
    assert not bitvgg(f"import {graph.save(Path('a.tflite'))} -o m.bvgg")["is_picture"]
    assert InputRange.of(load_model("m.bvgg").source_input).ends == pytest.approx((low, high), abs=scale)
    assert "not pictures" in bitvgg.refusal("classify m.bvgg data/test/red/0.png")


def test_python_gives_the_commands_model(bitvgg, tmp_path):
    path = onnx_network(tmp_path, "caffe")
    bitvgg(f"import {path} -o m.bvgg {CLASSES} --data data")
    model = qonnx.import_model(path, class_names=list(COLOURS), data="data")
    assert model_hash(model) == model_hash(load_model("m.bvgg"))


@pytest.mark.parametrize(
    ("feed", "given", "problem"),
    [
        ("unit", "raw", "clamped"),
        ("unit", "centred", "clamped"),
        ("imagenet", "raw", "clamped"),
        ("raw", "unit", "squeezed"),
        ("caffe", "imagenet", "squeezed"),
    ],
)
def test_run_refuses_a_batch_in_another_convention(bitvgg, tmp_path, feed, given, problem):
    bitvgg(f"import {onnx_network(tmp_path, feed)} -o m.bvgg")
    for name in (feed, given):
        np.save(f"{name}.npy", FEEDS[name](PIXELS).transpose(0, 3, 1, 2))
    assert problem in bitvgg.refusal(f"run m.bvgg {given}.npy -o y.npy")
    assert not Path("y.npy").exists()
    bitvgg(f"run m.bvgg {feed}.npy -o y.npy")


def test_a_shipped_model_refuses_floats_of_0_to_255_even_on_black():
    digit = np.zeros((1, 1, *load_model("mnist").input_shape[:2]))
    digit[..., 8:20, 14] = 255
    with pytest.raises(BitvggError, match="from 0 to 255, and the model takes numbers from 0 to 1"):
        open_backend("golden", load_model("mnist")).run(digit)


@pytest.mark.parametrize("pixels", [PIXELS % 3, 0 * PIXELS, 0 * PIXELS + 255], ids=["dark", "black", "white"])
def test_run_takes_any_picture_in_the_right_convention(tmp_path, pixels):
    """The quantizer's range is narrower than the pixels', as Brevitas leaves it."""
    path = onnx_graphs.Graph(3, 4, 4).quant(1 / 128, 8).dense(48, 3).save(tmp_path)
    backend = open_backend("golden", qonnx.import_model(path, mean=0.5, std=0.25))
    values = (onnx_graphs.as_input(pixels) - np.float32(0.5)) / np.float32(0.25)
    assert np.array_equal(backend.run(values), backend.run(pixels))
