import math
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image

from bitvgg import BitvggError, load_model
from bitvgg.importing import endings
from bitvgg.qonnx import import_model
from bitvgg.qonnx.importer import post_processing
from bitvgg_golden import predict
from support import litert_graphs
from support.colour_networks import COLOURS, litert_graph
from support.onnx_graphs import Graph, as_input, random_images, untouched_outputs


def logits(count=3):
    return Graph(3, 4, 4).quant(1 / 255, 8, signed=0).op("Sub", 0.5).dense(48, count)


def top(graph, **options):
    graph.op("TopK", [1], **options).nodes[-1].output.insert(0, "values")
    return graph


CHANGING = {
    "decides at 0.9": lambda g: g.op("Sigmoid").op("Greater", 0.9),
    "decides at 0.5": lambda g: g.op("Greater", 0.5),
    "a threshold of its own": lambda g: g.op("Sigmoid").op("Greater", [0.5, 0.2, 0.5]),
    "smallest score win": lambda g: top(g, largest=0),
    "does not compare": lambda g: g.op("ArgMax"),
    "does not compare one": lambda g: g.op("Softmax", axis=0),
    "clips the answer": lambda g: g.op("ArgMax", axis=1).op("Clip", np.int64(0), np.int64(1)),
    "whole numbers": lambda g: g.op("Sigmoid").op("Cast", to=TensorProto.INT32),
}
KEEPING = {
    "half": (lambda g: g.op("Sigmoid").op("Greater", 0.5), True),
    "zero": (lambda g: g.op("Greater", 0.0), True),
    "round": (lambda g: g.op("Sigmoid").op("Round"), True),
    "top": (lambda g: top(g.op("Softmax")), False),
    "one hot": (lambda g: g.op("Hardmax"), False),
    "safe log": (lambda g: g.op("Softmax").op("Clip", 1e-7, 1.0).op("Log"), False),
    "squeezed": (lambda g: g.op("Softmax").op("Squeeze", [0]).op("ArgMax", keepdims=0), False),
}


@pytest.mark.parametrize("reason", [reason for reason in CHANGING if "compare" in reason])
def test_an_ending_across_the_batch_is_refused(tmp_path, reason):
    path = CHANGING[reason](logits()).save(tmp_path)
    with pytest.raises(BitvggError, match=f"^node .*{reason}.*would change the answer.*--outputs") as caught:
        import_model(path)
    assert import_model(path, outputs=str(caught.value).split()[-1:]).class_names


@pytest.mark.parametrize("reason", [reason for reason in CHANGING if "compare" not in reason])
def test_an_ending_that_changes_the_answer_is_a_tail_and_gives_no_class(bitvgg, tmp_path, reason):
    path, values = CHANGING[reason](logits()).save(tmp_path), as_input(random_images((4, 4, 3), 8))
    bitvgg(f"import {path} -o m.bvgg")
    np.save("x.npy", values)
    bitvgg("run m.bvgg x.npy -o y.npy")
    wanted = [untouched_outputs(path, one[None])[0] for one in values]
    np.testing.assert_array_equal(np.load("y.npy"), np.concatenate(wanted), strict=True)
    assert "comes from its tail" in bitvgg.refusal(f"classify m.bvgg {next(Path('data').rglob('*.png'))}")
    assert "--outputs" in bitvgg.refusal(f"import {path} -o m.bvgg --classes a,b,c")


@pytest.mark.parametrize("name", KEEPING)
def test_an_ending_that_keeps_the_answer_is_dropped(tmp_path, name):
    (ending, is_independent), images = KEEPING[name], random_images((4, 4, 3))
    model = import_model(ending(logits()).save(tmp_path))
    assert np.array_equal(predict(model, images), predict(import_model(logits().save(tmp_path)), images))
    assert (model.outputs[0].even_odds is not None) == is_independent


@pytest.mark.parametrize("reason", ["decides at 0.9", "smallest score win", "does not compare"])
def test_the_whole_graph_catches_what_the_rules_would_miss(tmp_path, monkeypatch, reason):
    def lenient(steps, *_):
        if steps[-1].kind is endings.EndingKind.ABOVE:
            return endings.Ending(steps, stands_alone=True, answer=endings.Answer.FLAGS)
        return endings.Ending(steps, compete=True, answer=endings.Answer.INDEX)

    monkeypatch.setattr(post_processing, "judge_ending", lenient)
    with pytest.raises(BitvggError, match="the whole graph gives another answer"):
        import_model(CHANGING[reason](logits()).save(tmp_path))


def test_litert_endings_are_judged_too(bitvgg):
    graph, scores = litert_graph("unit")
    graph.operator("ARG_MAX", [scores, graph.constant(0)], graph.tensor([5], "int64"), "ArgMax", outputType=4)
    assert "would change the answer" in bitvgg.refusal(f"import {graph.save(Path('a.tflite'))} -o m.bvgg")


def test_dynamic_quantization_gets_its_one_reason(tmp_path):
    graph = Graph(3, 4, 4).op("DynamicQuantizeLinear")
    graph.nodes[-1].output.extend(["scale", "zero"])
    graph.op("ConvInteger", np.ones((2, 3, 1, 1), np.uint8), "zero").op("Cast", to=TensorProto.FLOAT)
    with pytest.raises(BitvggError, match="import the float graph") as caught:
        import_model(graph.op("Mul", "scale").save(tmp_path))
    assert len(caught.value.reasons) == 1


def with_fixed_logits(folder, values):
    """They hardly depend on the picture."""
    graph = logits(len(values)).op("Mul", 1e-5).op("Add", values).op("Sigmoid")
    picture = np.zeros((60, 60, 3), np.uint8)
    picture[15:45, 15:45] = 250
    Image.fromarray(picture).save(folder / "square.png")
    return graph.save(folder)


def test_each_sigmoid_keeps_its_own_probability(bitvgg, tmp_path):
    values = [-4.7, 2.0, -9.0, 1.0]
    wanted = [1 / (1 + math.exp(-value)) for value in values]
    bitvgg(f"import {with_fixed_logits(tmp_path, values)} -o m.bvgg --classes helmet,vest,boots,gloves")
    bitvgg("export m.bvgg -o again.onnx")
    bitvgg("import again.onnx -o again.bvgg")
    for model in ("m.bvgg", "again.bvgg"):
        (result,) = bitvgg(f"classify {model} square.png")
        assert result["labels"] == ["vest", "gloves"]
        assert result["probabilities"] == pytest.approx(wanted, abs=1e-3)
    assert "helmet 0.9%" in bitvgg.text("classify m.bvgg square.png")
    objects = bitvgg("detect m.bvgg square.png --threshold 0.005")["frames"][0]["objects"]
    found = {one["label"]: one["confidence"] for one in objects}
    assert found == pytest.approx({"helmet": wanted[0], "vest": wanted[1], "gloves": wanted[3]}, abs=1e-3)


def test_no_label_need_hold(bitvgg, tmp_path):
    bitvgg(f"import {with_fixed_logits(tmp_path, [-4.7, -12.0])} -o m.bvgg --classes helmet,vest")
    assert bitvgg("classify m.bvgg square.png")[0]["label"] is None
    assert bitvgg("detect m.bvgg square.png")["frames"][0]["objects"] == []


def test_litert_labels_have_the_graphs_probabilities_and_eval_counts_them(bitvgg):
    graph, scores = litert_graph("unit")
    path = graph.save(Path("a.tflite"), graph.logistic(scores))
    bitvgg(f"import {path} -o m.bvgg --classes {','.join(COLOURS)}")
    files = [file for name in COLOURS for file in sorted(Path("data/test", name).iterdir())]
    pixels = np.stack([np.asarray(Image.open(file)) for file in files])
    wanted = (litert_graphs.litert_values(path, (pixels ^ 128).view(np.int8))[0] + 128.0) / 256
    found = [result["probabilities"] for result in bitvgg(f"classify m.bvgg {' '.join(map(str, files))}")]
    np.testing.assert_allclose(found, wanted, atol=1 / 256)
    alone = ((np.array(found) > 0.5) == np.eye(5).repeat(8, axis=0)).all(axis=1).mean()
    report = bitvgg("eval m.bvgg --data data")
    assert (
        0 < report["labels_right"] == pytest.approx(100 * alone) and alone < 1 and report["accuracy"] == 100
    )


@pytest.mark.parametrize(
    "graph",
    [
        lambda: logits(1),
        lambda: logits(48).op("Sigmoid"),
        lambda: Graph(3, 4, 4).quant(1 / 255, 8, signed=0).conv(3, 2).op("Sigmoid"),
    ],
    ids=["regressor", "reconstruction", "map"],
)
def test_what_gives_no_class_scores_names_nothing(bitvgg, tmp_path, graph):
    bitvgg(f"import {graph().save(tmp_path)} -o m.bvgg")
    assert load_model("m.bvgg").class_names == ()
    assert "no classifier" in bitvgg.refusal("classify m.bvgg data/test/red/0.png")
