"""What a file states about itself: metadata, signatures and open sizes."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

from bitvgg import BitvggError, load_model
from bitvgg.litert import import_model
from bitvgg.litert.reference import reference_shapes
from bitvgg_golden import model_hash
from support import litert_graphs, onnx_graphs
from support.colour_networks import COLOURS, IMAGENET, add_metadata, edit_litert, litert_graph, litert_network

LABELS = "\n".join(COLOURS)
CLASSES = f"--classes {','.join(COLOURS)}"


def with_metadata(folder, labels=LABELS):
    return add_metadata(
        litert_network(folder, "imagenet"), *(255 * term for term in IMAGENET), labels.encode()
    )


@pytest.mark.parametrize("labels", [LABELS, "\ufeff" + " \r\n".join(COLOURS) + "\r\n\r\n"])
def test_metadata_give_the_labels_and_the_normalisation(bitvgg, tmp_path, labels):
    assert bitvgg(f"import {with_metadata(tmp_path, labels)} -o m.bvgg")["convention"]["known_from"] == "file"
    assert load_model("m.bvgg").class_names == tuple(COLOURS)
    assert bitvgg("eval m.bvgg --data data")["accuracy"] == 100


def test_the_user_may_rename_the_files_classes_but_not_reorder_them(tmp_path):
    assert import_model(with_metadata(tmp_path), class_names="vwxyz").class_names == tuple("vwxyz")
    with pytest.raises(BitvggError, match="in the order red,dark"):
        import_model(with_metadata(tmp_path), class_names=sorted(COLOURS))
    with pytest.raises(BitvggError, match="2 class names for 5 classes are in the file"):
        import_model(with_metadata(tmp_path, "a\nb"))


def signed(path, tensors):
    def sign(model):
        model.signatureDefs = [schema.SignatureDefT()]
        model.signatureDefs[0].signatureKey, model.signatureDefs[0].inputs = "serving_default", []
        model.signatureDefs[0].outputs = [schema.TensorMapT(name, tensors[name]) for name in sorted(tensors)]

    return edit_litert(path, sign)


def test_outputs_come_in_the_signatures_order(tmp_path):
    graph = litert_graphs.Graph((6,))
    heads = [graph.dense(0, 2 + number) for number in range(11)]
    path = signed(
        graph.save(tmp_path / "a.tflite", *heads[::-1]), {f"output_{n}": t for n, t in enumerate(heads)}
    )
    assert [output.shape for output in import_model(path).outputs] == [(2 + number,) for number in range(11)]


@pytest.mark.parametrize("names", [("output_0", "output_1"), ("scores", "box")])
def test_another_head_is_never_taken_for_the_scores(bitvgg, names):
    graph, logits = litert_graph("unit")
    scores, box = graph.softmax(logits), graph.dense(0, 5)
    path = signed(graph.save(Path("a.tflite"), box, scores), dict(zip(names, (scores, box), strict=True)))
    report = bitvgg(f"import {path} -o m.bvgg {CLASSES} --data data")
    assert tuple(output["name"] for output in report["outputs"]) == names
    assert report["accuracy"] == bitvgg("eval m.bvgg --data data")["accuracy"] == 100


def test_an_open_size_comes_from_the_user_or_from_the_data(bitvgg):
    def open_sides(model):
        model.subgraphs[0].tensors[0].shapeSignature = [-1, -1, -1, 3]

    graph, logits = litert_graph("unit", side=1)
    path = edit_litert(graph.save(Path("a.tflite"), graph.softmax(logits)), open_sides)
    line = f"import {path} -o m.bvgg {CLASSES}"
    assert "?×?×3; give its --input-shape" in bitvgg.refusal(line)
    assert "does not fit" in bitvgg.refusal(f"{line} --input-shape 4,4,1")
    for options, side in (("--input-shape 6,6,3", 6), ("", 4)):
        report = bitvgg(f"{line} --data data {options}")
        assert (report["input_shape"], report["accuracy"]) == ([side, side, 3], 100)
    Image.new("RGB", (9, 7)).save("data/test/dark/other.png")
    assert "differ in size" in bitvgg.refusal(f"{line} --data data")


def test_onnx_may_leave_sizes_open_too(bitvgg, tmp_path):
    path = onnx_graphs.Graph(3, "rows", "columns").quant(1 / 255, 8, signed=0).conv(3, 2).save(tmp_path)
    assert "3×?×?" in bitvgg.refusal(f"import {path} -o m.bvgg")
    assert bitvgg(f"import {path} -o m.bvgg --input-shape 5,7,3")["outputs"][0]["shape"] == [2, 3, 5]


def test_a_bias_may_have_its_weights_quantized_axis(tmp_path):
    """As in TFLite Micro's person detector. LiteRT itself rejects such a file, once for each bias."""
    graph = litert_graphs.Graph((6, 5, 3))
    graph.conv(graph.conv(0, 3, groups=None), 3, groups=None)
    wanted = import_model(graph.save(tmp_path / "a.tflite"))
    for operator in graph.operators:
        graph.tensors[operator.inputs[2]].quantization.quantizedDimension = 3
    path = graph.save(tmp_path / "a.tflite")
    assert model_hash(import_model(path)) == model_hash(wanted)
    with pytest.raises(BitvggError) as caught:
        reference_shapes(path.read_bytes())
    assert str(caught.value).count("quantized_dimension") == 1


def test_a_damaged_file_with_metadata_is_refused(tmp_path):
    whole = np.fromfile(path := with_metadata(tmp_path), np.uint8)
    whole[whole.tobytes().rindex(b"light")] ^= 1
    whole.tofile(path)
    with pytest.raises(BitvggError, match="damaged"):
        import_model(path)
