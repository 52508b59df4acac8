"""Float PyTorch modules, judged by PyTorch on inputs that set no scale."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from bitvgg.nn import Quantizer, from_float
from bitvgg_golden import BitvggError, predict
from support.on_rtl import assert_rtl_equals_golden


class Wired(nn.Module):
    def __init__(self, forward, *parts):
        super().__init__()
        self.parts, self.wiring = nn.ModuleList(parts), forward

    def forward(self, x):
        return self.wiring(x, *self.parts)


def conv(inputs, outputs, size=3, **options):
    layer, norm = nn.Conv2d(inputs, outputs, size, padding=size // 2, **options), nn.BatchNorm2d(outputs)
    for values, low, high in ((norm.weight, -2, 2), (norm.bias, -0.3, 0.3), (norm.running_var, 0.2, 1)):
        nn.init.uniform_(values, low, high)
    return nn.Sequential(layer, norm)


def residual(x, stem, first, second, last):
    x = F.max_pool2d(stem(x).relu(), 2)
    return last((x + second(first(x).relu())).relu().mean((2, 3)))


def excited(x, wide, each, squeeze, gate, narrow):
    x = each(F.hardswish(wide(x)))
    x = x * x.sigmoid()
    return narrow(x * F.hardsigmoid(gate(squeeze(x.mean((2, 3), keepdim=True)).relu())))


def joined(x, first, second, last):
    x = F.relu6(first(x))
    return last(torch.cat([x, second(x)], 1))


NETWORKS = {
    "residual": (
        lambda: Wired(residual, conv(3, 8), conv(8, 8), conv(8, 8), nn.Linear(8, 5)),
        "conv pool conv conv add avgpool fc",
    ),
    "squeeze and excite": (
        lambda: Wired(
            excited, conv(3, 8), conv(8, 8, groups=8), nn.Conv2d(8, 4, 1), nn.Conv2d(4, 8, 1), conv(8, 4, 1)
        ),
        "conv table conv table avgpool fc fc table mul conv",
    ),
    "joined": (lambda: Wired(joined, conv(3, 4), conv(4, 4), conv(8, 4)), "conv conv concat table conv"),
    "normalised after its ReLU": (
        lambda: nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), conv(8, 8)[1], conv(8, 4), nn.Tanh()),
        "conv table conv table",
    ),
    "normalises its input": (
        lambda: Wired(lambda x, one: one((x - torch.tensor([[[0.5]], [[-1]], [[0.2]]])) / 0.3), conv(3, 4)),
        "conv",
    ),
    "decoder": (
        lambda: nn.Sequential(
            conv(3, 4, stride=2),
            nn.LeakyReLU(0.1),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.ConvTranspose2d(4, 2, 2, 2),
        ),
        None,
    ),
}


def samples(count, *sizes, seed=0):
    """Each has a mean of its own in each channel, which a global pool keeps."""
    generator = np.random.default_rng(seed)
    means = generator.normal(size=(count, sizes[0], *[1] * (len(sizes) - 1)))
    return (generator.uniform(-2, 2, (count, *sizes)) + means.clip(-1.5, 1.5)).astype(np.float32)


def variance_lost(model, module, values):
    ours = model.results[0].values(predict(model, model.source_input.codes(values, model.input_shape)))
    theirs = module.eval()(torch.tensor(values)).detach().numpy()
    return 100 * np.square(ours - theirs).mean() / theirs.var(axis=0).mean()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_module_keeps_its_outputs_in_few_layers(name):
    build, kinds = NETWORKS[name]
    module = build()
    model = from_float(module, torch.tensor(samples(64, 3, 8, 8)))
    assert module.training
    assert variance_lost(model, module, samples(32, 3, 8, 8, seed=1)) < 0.5
    assert kinds is None or [layer.kind for layer in model.layers][: len(kinds.split())] == kinds.split()
    if name == "squeeze and excite":
        assert_rtl_equals_golden(model, model.source_input.codes(samples(1, 3, 8, 8), model.input_shape))


def test_channels_of_very_different_sizes_each_keep_their_precision():
    module = nn.Sequential(nn.Conv1d(2, 6, 3), nn.ReLU(), nn.Conv1d(6, 3, 3, padding=1))
    sizes, values = torch.logspace(-3, 3, 6), samples(64, 2, 16) * np.float32([[1000], [0.01]])
    with torch.no_grad():
        module[0].weight *= sizes[:, None, None] / torch.tensor([[1000], [0.01]])
        module[0].bias *= sizes
        module[2].weight /= sizes[:, None]
    assert variance_lost(from_float(module, values[:48]), module, values[48:]) < 0.5


def test_a_feature_that_the_samples_barely_woke_is_not_clipped():
    module = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 32, bias=False))
    with torch.no_grad():
        module[0].weight.copy_(torch.eye(32))
        module[0].bias.fill_(-1.7)
    # A few samples in a hundred wake each feature, so most features have shown a small part of their range.
    values = np.random.default_rng(0).uniform(-4, 2, (1064, 32)).astype(np.float32)
    assert variance_lost(from_float(module, values[:64], max_loss=100), module, values[64:]) < 1


def test_a_value_that_fills_most_of_a_map_gets_a_code():
    """The first layer gives a small constant but at a few bright pixels, and the mean keeps its error."""
    module = nn.Sequential(
        nn.Conv2d(1, 8, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 8)
    )
    with torch.no_grad():
        module[0].weight.fill_(1)
        module[0].bias.copy_(torch.linspace(0.011, 0.03, 8))
    generator = np.random.default_rng(0)
    values = (generator.random((96, 1, 32, 32)) < generator.uniform(0, 0.02, (96, 1, 1, 1))).astype(
        np.float32
    )
    assert variance_lost(from_float(module, values[:64], max_loss=100), module, values[64:]) < 1


def test_an_addition_treats_its_channels_alike_where_that_loses_little():
    model = from_float(NETWORKS["residual"][0](), samples(64, 3, 8, 8))
    (addition,) = (layer for layer in model.layers if layer.kind == "add")
    terms = addition.requantizer
    assert not np.ptp([*addition.factors, terms.multiplier, terms.addend, terms.shift], axis=1).any()


def test_one_wild_sample_is_left_out_by_a_later_calibration(capsys):
    module, values = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 6)), samples(400, 6)
    values[0] *= 1000
    model = from_float(module, values[:300], max_loss=100)
    assert variance_lost(model, module, values[300:]) < 5
    assert "without their outliers" in next(
        line for line in capsys.readouterr().out.splitlines() if line.startswith("*")
    )


def test_final_sigmoids_are_labels_and_pictures_take_the_stated_convention():
    module = nn.Sequential(conv(3, 8), nn.ReLU(), nn.Flatten(), nn.Linear(128, 3), nn.Sigmoid()).eval()
    pictures = np.random.default_rng(0).integers(256, size=(96, 4, 4, 3), dtype=np.uint8)
    with pytest.raises(BitvggError, match="nothing says how a pixel"):
        from_float(module, pictures)
    mean = np.float32([0.2, 0.5, 0.6])
    model = from_float(module, pictures[:64], mean=mean, std=0.25, channel_order="bgr", max_loss=10)
    fed = ((pictures[64:, ..., ::-1] / np.float32(255) - mean) / 0.25).transpose(0, 3, 1, 2)
    logits = module[:-1](torch.tensor(fed)).detach().numpy()
    assert model.results[0].even_odds == 0
    np.testing.assert_allclose(
        predict(model, pictures[64:]) * model.score_scale, logits, atol=logits.std() / 10
    )


@pytest.mark.parametrize(
    ("module", "values", "message"),
    [
        (nn.Sequential(Quantizer(4), nn.Linear(4, 2)), samples(8, 4), "to_model"),
        (nn.Linear(5, 2), samples(8, 4), "PyTorch cannot run"),
        (nn.Linear(4, 2), np.full((8, 4), np.inf), "finite"),
        (nn.Linear(4, 2), [samples(8, 4)], "one array"),
        (nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)), samples(8, 4), r"1 \(LayerNorm\).*no operation"),
    ],
)
def test_refusals(module, values, message):
    with pytest.raises(BitvggError, match=message):
        from_float(module, values)
