import re
from functools import partial
from pathlib import Path

import pytest
import torch
from torch import nn

from bitvgg.nn import DropConnect, QuantConv2d, Quantizer, QuantLinear
from bitvgg_golden.weights import weight_bits
from support.data_sets import patterns, write_mnist


@pytest.mark.parametrize(
    ("quantizer", "expected"),
    [
        (Quantizer(2, 0.5), [0, 0, 0, 0.5, 1, 1.5]),
        (Quantizer(2, 0.5, rounding="down"), [0, 0, 0, 0, 0.5, 1.5]),
        (Quantizer(2, 0.5, signed=True), [-1, -0.5, 0, 0.5, 0.5, 0.5]),
        (Quantizer(1, 0.5), [0, 0, 0, 0.5, 0.5, 0.5]),
    ],
)
def test_a_quantizer_rounds_and_clamps(quantizer, expected):
    rounded = quantizer(torch.tensor([-9, -0.3, 0.2, 0.25, 0.9, 9]))
    assert rounded.tolist() == quantizer(rounded).tolist() == expected


def test_a_gradient_passes_within_the_range_only():
    x = torch.tensor([-1, 0.1, 2.4, 3], requires_grad=True)
    Quantizer(2)(x).sum().backward()
    assert x.grad.tolist() == pytest.approx([0, 1, 1, 0])


@pytest.mark.parametrize("bits", range(1, 9))
def test_weights_have_their_bits_and_keep_their_size(bits):
    torch.manual_seed(0)
    layer = QuantConv2d(8, 4, 3, weight_bits=bits)
    whole, _ = layer.integer_weights()
    assert weight_bits(whole.numpy()) == bits
    error = (layer.quantized_weight() - layer.weight).norm() / layer.weight.norm()
    assert error < 1.5 / 2**bits


@pytest.mark.parametrize("bits", [1, 2, 8])
@pytest.mark.parametrize("optimizer", [partial(torch.optim.SGD, momentum=0.9), torch.optim.AdamW])
def test_stock_optimisers_train_them_even_from_zeros(optimizer, bits):
    torch.manual_seed(0)
    x = torch.randn(200, 8)
    labels = (x[:, :4].sum(1) > 0).long()
    network = nn.Sequential(
        QuantLinear(8, 32, weight_bits=bits),
        nn.BatchNorm1d(32),
        Quantizer(2),
        QuantLinear(32, 2, weight_bits=bits),
    )
    nn.init.zeros_(network[3].weight)
    stepper = optimizer(network.parameters(), lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(stepper, 200)
    for _ in range(200):
        stepper.zero_grad()
        nn.functional.cross_entropy(network(x), labels).backward()
        stepper.step()
        schedule.step()
    assert (network(x).argmax(1) == labels).float().mean() > 0.9


def test_dropped_weights_are_zero_and_autocast_works():
    layer = QuantLinear(50, 50, bias=False, scaled=False)
    layer.weight_dropout = DropConnect(0.5)
    with torch.autocast("cpu", torch.bfloat16):
        assert layer(torch.eye(50)).unique().tolist() == [-2, 0, 2]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Quantizer(3),
        lambda: Quantizer(1, signed=True),
        lambda: Quantizer(2, 0),
        lambda: Quantizer(2, rounding="up"),
        lambda: QuantLinear(1, 1, weight_bits=9),
    ],
)
def test_bad_arguments_are_refused(make):
    with pytest.raises(ValueError, match="must be"):
        make()


def test_the_manuals_example_ends_on_the_rtl(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[3] / "docs/pytorch.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.S)[1]
    write_mnist(tmp_path / "data/mnist", patterns(1500, 28, 1), patterns(20, 28, 1, seed=1))
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    exec(example, {})
    assert len(example.splitlines()) <= 30
    assert capsys.readouterr().out.split("\n")[:2] == ["100.0% right", "RTL: [0 1 2 3]"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_no_float_type_gives_a_code_above_the_top(bits, dtype):
    assert Quantizer(bits, 1, rounding="down")(torch.tensor([300], dtype=dtype)).item() == 2**bits - 1
