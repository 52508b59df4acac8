import pytest

import zoo
from support import litert_graphs, onnx_graphs


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.tflite").write_bytes(b"no model")
    graph = litert_graphs.Graph((6, 6, 3), scale=1 / 255, zero=-128)
    graph.save(tmp_path / "b.TFLITE", graph.conv(graph.conv(graph.conv(graph.input, 32), 1), 1, (1, 40)))
    return tmp_path


def test_it_goes_on_past_a_refusal(folder, capsys):
    graph = onnx_graphs.Graph(3, 6, 6)
    graph.op("Conv", graph.random.normal(size=(4, 3, 3, 3))).save(folder)
    assert zoo.main([str(folder), "--config", "tiny", "--layers"]) == 0
    *rows, _, verdict = capsys.readouterr().out.splitlines()[2:]
    refused, tailed, quantized = (row.split(" | ") for row in rows)
    assert refused[1].startswith("Refused: ") and quantized[1] == "Quantized"
    assert tailed[1:3] == ["Equal", "LiteRT"] and int(tailed[3].replace(",", "")) > 36
    assert verdict.startswith("PASS: 2 equal, 0 failed and 1 refused")


def test_a_mismatch_fails_it(folder, capsys, monkeypatch):
    honest = zoo.predict
    monkeypatch.setattr(zoo, "predict", lambda *given: honest(*given) ^ 1)
    assert zoo.main([str(folder), "--config", "tiny"]) == 1
    assert "FAIL: 36 values differ on the RTL" in capsys.readouterr().out
