import contextlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from bitvgg import BitvggError, load_model, save_model
from bitvgg.compiler import BrokenLimit
from bitvgg.lowering import builder
from bitvgg.nn import (
    CFARDropout,
    DropConnect,
    QuantConv2d,
    QuantConvTranspose2d,
    Quantizer,
    QuantLinear,
    to_model,
)
from bitvgg_golden import model_hash, predict
from support.on_rtl import assert_rtl_equals_golden

SHAPE = (8, 10, 3)
PIXELS = np.random.default_rng(0).integers(0, 256, (24, *SHAPE), dtype=np.uint8)
PIXELS[0], PIXELS[1] = 0, 255


class Net(nn.Module):
    """`body(self, x)`, with parts that it makes as it first meets them."""

    def __init__(self, body):
        super().__init__()
        self.body, self.parts = body, nn.ModuleList()

    def forward(self, x):
        self.used = 0
        return self.body(self, x)

    def part(self, make, x):
        if self.used == len(self.parts):
            self.parts.append(make().double())
        self.used += 1
        return self.parts[self.used - 1](x)

    def conv(self, x, channels=4, kernel=3, padding="same", **options):
        return self.part(lambda: QuantConv2d(x.size(1), channels, kernel, padding=padding, **options), x)

    def fc(self, x, width=5, **options):
        return self.part(lambda: QuantLinear(x.shape[1], width, **options), x)

    def norm(self, x):
        def make():
            norm = (nn.BatchNorm2d if x.dim() == 4 else nn.BatchNorm1d)(x.size(1), momentum=1)
            norm.weight.data.uniform_(0.5, 1.5)[0] *= -1
            norm.bias.data.uniform_(0, 1)
            return norm

        return self.part(make, x)

    def q(self, x, bits=2, **options):
        return Quantizer(bits, **options)(x)

    def block(self, x, bits=2, **options):
        return self.q(self.norm(self.conv(x, **options)), bits)

    def wide(self, x):
        return self.q(self.norm(self.conv(x)), 8, signed=True)

    def up(self, x, *window, **options):
        return self.part(lambda: QuantConvTranspose2d(x.size(1), 6, *window, weight_bits=4, **options), x)

    def head(self, x):
        return self.fc(x.flatten(1))


def as_input(pixels):
    return torch.tensor(pixels).permute(0, 3, 1, 2).double() / 255


def settled(body, x=None):
    torch.manual_seed(0)
    network = Net(body)
    network(as_input(PIXELS) if x is None else x)
    return network.eval()


def assert_same(model, inputs, expected):
    made = predict(model, inputs)
    for output, codes, wanted in zip(
        model.results, made if isinstance(made, list) else [made], expected, strict=True
    ):
        # Each integer must be the nearest to PyTorch's value. A wrong code moves a score by hundreds.
        integers = replace(output, scale=1, zero=0, dtype="float64").values(codes)
        assert np.abs(integers - output.zero - wanted.detach().numpy() / output.scale).max() <= 0.501
        assert len(np.unique(codes)) > 2


def in_place(n, x):
    x = n.block(x)
    y = n.norm(n.conv(x))
    y += x
    return n.head(n.q(F.relu(y, inplace=True)))


def squeeze_and_excite(n, x):
    x = n.block(x, 4)
    logits = n.q(n.norm(n.fc(n.q(x.mean((2, 3)), 8), 4)), 8, signed=True)
    return n.head(n.q(x * n.q(logits.sigmoid(), 8, step=1 / 255)[..., None, None], 4))


def joined(n, x):
    x = n.block(x)
    return torch.cat([x, n.block(x, 4), n.q(n.norm(n.conv(x)), 2, signed=True)], 1)


# fmt: off
NETWORKS = {
    "pool before norm": lambda n, x: n.head(n.q(n.norm(F.max_pool2d(n.conv(x), 2)))),
    "pool after norm and relu": lambda n, x: n.head(n.q(F.max_pool2d(n.norm(n.conv(x)).relu(), 3, 2, 1))),
    "pool of scaled codes": lambda n, x: n.q(F.max_pool2d(n.norm(n.block(x)), (1, 2))),
    "1 bit": lambda n, x: n.head(n.block(n.block(x, 1), 1)),
    "wide": lambda n, x: n.head(n.block(n.block(x, 8, weight_bits=8), 4, weight_bits=2)),
    "wide scores": lambda n, x: n.fc(n.block(x).flatten(1), weight_bits=3),
    "strides": lambda n, x: n.head(n.block(n.block(x, stride=2, padding=1), kernel=(1, 2), padding="valid")),
    "even kernel": lambda n, x: n.head(n.block(x, kernel=4, bias=False, scaled=False)),
    "groups": lambda n, x: n.head(n.block(n.block(x), channels=6, groups=2)),
    "depthwise on scales": lambda n, x: n.head(n.block(n.norm(n.block(x)), groups=4, padding=0)),
    "signed": lambda n, x: n.head(n.block(n.q(n.norm(n.conv(x)), 4, signed=True))),
    "clamped": lambda n, x: n.head(n.q(F.hardtanh(n.norm(n.conv(x)), -0.7, 1.2), 4, signed=True)),
    "relu of codes": lambda n, x: n.head(n.block(F.relu(n.q(n.norm(n.conv(x)), 4, signed=True)))),
    "rounded down": lambda n, x: n.head(n.q(n.norm(n.conv(x)), 4, step=0.3, rounding="down")),
    "codes added": lambda n, x: n.head(n.q((x := n.block(x)) + n.block(x, 4))),
    "no quantizer after +": lambda n, x: n.head(n.block((x := n.block(x)) + n.block(x))),
    "subtracted": lambda n, x: n.head(n.block(1 - (x := n.block(x)) * 1.2 - 2.4 * n.block(x))),
    "norm after +": lambda n, x: n.head(n.q(n.norm(F.max_pool2d((x := n.block(x)) + n.block(x), 2)))),
    "shortcut in place": in_place,
    "shortcut of another width": lambda n, x: n.head(n.q((x := n.block(x, 4)) + n.norm(n.conv(x)))),
    "signed shortcut": lambda n, x: n.q(n.conv(x := n.q(n.norm(n.conv(x)), signed=True)) - x, 4, signed=True),
    "wide branch": lambda n, x: n.q((x := n.block(x, 8)) + n.q(n.norm(n.conv(x)), 8, signed=True), 8),
    "pooled shortcut": lambda n, x: n.q(F.avg_pool2d(x := n.block(x), 2) + n.conv(x, stride=2, padding=1)),
    "codes joined": lambda n, x: n.head(n.block(joined(n, x))),
    "sums joined": lambda n, x: n.head(n.q(n.norm(torch.cat((n.conv(x), n.conv(x, 3, 1)), dim=1)))),
    "vectors joined": lambda n, x: n.fc(torch.cat([n.q(n.norm(n.head(x))), n.q(n.norm(n.head(x)))], -1)),
    "mean of few": lambda n, x: n.head(n.block(F.avg_pool2d(n.block(x), 2))),
    "mean with ties": lambda n, x: n.q(F.avg_pool2d(n.block(x, 8), 2), 8),
    "padded mean": lambda n, x: n.q(F.avg_pool2d(n.q(n.norm(n.conv(x)), 4, signed=True), 3, 2, 1), 8),
    "uncounted padding": lambda n, x: n.q(F.avg_pool2d(n.block(x), 3, 1, 1, count_include_pad=False), 4),
    "global mean": lambda n, x: n.fc(F.adaptive_avg_pool2d(n.block(x), 1).view(x.size(0), -1)),
    "global mean of many": lambda n, x: n.fc(n.q(n.norm(n.conv(x)), 8, signed=True).mean((2, 3))),
    "global greatest": lambda n, x: n.fc(n.block(x, 8).amax((-1, -2))),
    "mean as scores": lambda n, x: n.block(x).mean((2, 3)),
    "upsampled": lambda n, x: torch.cat([x := n.block(x), F.interpolate(F.max_pool2d(x, 2), None, 2)], 1),
    "upsampled sums": lambda n, x: n.q(n.norm(F.interpolate(n.conv(x), (16, 20)))),
    "channels last": lambda n, x: n.fc(n.block(x).permute(0, 2, 3, 1).reshape(len(x), -1)),
    "transposed": lambda n, x: n.head(n.block(x).transpose(2, 3).contiguous()),
    "dropouts": lambda n, x: n.head(n.part(CFARDropout, n.part(nn.Dropout2d, n.block(x)))),
    "centred input": lambda n, x: n.head(n.block((x - 128 / 255) / torch.tensor(0.25).to(x))),
    "normalised input": lambda n, x: n.head(n.block(n.q(n.norm(x), 4, signed=True))),
    "dilated far": lambda n, x: n.head(n.block(n.block(x, dilation=(1, 17), padding=(1, 17)))),
    "dilated": lambda n, x: n.head(n.block(n.block(x, dilation=(2, 3)))),
    "mirrored edges": lambda n, x: n.head(n.block(n.block(x), padding_mode="reflect")),
    "padded": lambda n, x: n.head(n.block(F.pad(n.block(x), (2, 0, -1, 1, 1, 2)), padding=0)),
    "ceil_mode": lambda n, x: n.q(F.avg_pool2d(F.max_pool2d(n.block(x), 3, 3, 0, 1, True), 2, 2, 0, True), 4),
    "curves": lambda n, x: n.head(n.q(F.silu(F.leaky_relu(n.wide(x), 0.3)).tanh(), 8, signed=True)),
    "curve of two branches": lambda n, x: n.q((x := n.wide(x)) * F.relu6(x + 3) / 6 + x.sigmoid(), 8),
    "prelu": lambda n, x: n.q(F.prelu(n.wide(x), torch.tensor([0.1, -0.4, 0.7, 0]).to(x)), 8, signed=True),
    "pool after a curve": lambda n, x: n.q(F.max_pool2d(F.hardswish(n.wide(x)), 2), 4, signed=True),
    "pool before a curve": lambda n, x: n.q(F.max_pool2d(-n.wide(x), 2).abs(), 4),
    "product": lambda n, x: n.head(n.q(n.wide(x) * n.block(x, 4), 8, signed=True)),
    "squeeze and excite": squeeze_and_excite,
    "broadcast sum": lambda n, x: n.q((x := n.block(x, 4)) + n.q(x.amax(3, True) / 3, 4)),
    "slices": lambda n, x: n.head(n.block(n.block(x)[:, 1:, 1::2, :-3])),
    "chunks": lambda n, x: n.q(sum(n.block(x, 4).chunk(2, 1)), 4),
    "rows joined": lambda n, x: n.head(n.block(torch.cat([(x := n.block(x))[:, :, 5:], x], 2))),
    "columns joined": lambda n, x: n.head(n.block(torch.cat([n.block(x), n.block(x)], 3))),
    "focus": lambda n, x: n.head(n.block(torch.cat([x[..., ::2, ::2], x[..., 1::2, 1::2]], 1))),
    "bilinear": lambda n, x: n.q(F.interpolate(n.block(x, 4), scale_factor=2, mode="bilinear"), 8),
    "aligned corners": lambda n, x: n.q(F.interpolate(n.block(x), (5, 28), None, "bilinear", True), 8),
    "nearest by 3": lambda n, x: n.block(F.interpolate(n.block(x), scale_factor=(1, 3))),
    "nearest by 1.5": lambda n, x: n.block(F.interpolate(n.block(x), scale_factor=1.5)),
    "transposed convolution": lambda n, x: n.block(n.q(n.norm(n.up(n.block(x), 3, 2, 1, 1)))),
    "transposed in groups": lambda n, x: n.q(n.norm(n.up(n.block(x), (4, 2), (2, 3), groups=2)), 4),
    "pixel shuffle": lambda n, x: n.block(F.pixel_shuffle(n.block(x, channels=8), 2)),
    "pixel unshuffle": lambda n, x: n.block(F.pixel_unshuffle(n.block(x), 2)),
    "channel shuffle": lambda n, x: n.block(F.channel_shuffle(n.block(x, channels=6), 2), groups=2),
    "vector as a map": lambda n, x: n.block(n.q(n.norm(n.fc(x.flatten(1), 24))).view(-1, 2, 3, 4)),
    "linear on each pixel": lambda n, x: n.part(lambda: QuantLinear(4, 3), n.block(x).movedim(1, -1)),
    "long kernel": lambda n, x: n.block(n.block(x).flatten(2)[:, :, None], kernel=(1, 31)),
    "input used twice": lambda n, x: n.head(torch.cat([n.block(n.q(3 * x)), n.block(x)], 1)),
}
# fmt: on


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", NETWORKS)
def test_the_model_computes_what_the_module_does(name, tmp_path):
    network = settled(NETWORKS[name])
    save_model(to_model(network, SHAPE), tmp_path / "net.bvgg")
    assert_same(model := load_model(tmp_path / "net.bvgg"), PIXELS, [network(as_input(PIXELS))])
    assert_rtl_equals_golden(model, PIXELS[1:3])


def test_outputs_keep_their_names_and_layouts():
    def heads(n, x):
        x = n.block(x)
        return {"boxes": n.conv(x, 6, 1).permute(0, 2, 3, 1), "codes": x, "classes": n.conv(x).flatten(2)}

    network = settled(heads)
    model = to_model(network, SHAPE)
    assert [output.name for output in model.outputs] == ["boxes", "codes", "classes"]
    assert model.layer_names == ["conv1", "conv2", "conv3"] and model.class_names == ()
    assert_same(model, PIXELS, network(as_input(PIXELS)).values())


def test_a_quantizer_of_the_pixels_costs_no_layer():
    network = settled(lambda n, x: n.head(n.q(x * torch.tensor([1, 2, 3.0]).view(3, 1, 1))))
    model = to_model(network, SHAPE, list("abcde"))
    assert (model.layer_names, model.input_bits, model.class_names) == (["fc1"], 2, tuple("abcde"))
    assert_same(model, PIXELS, [network(as_input(PIXELS))])
    codes = model.source_input.codes(as_input(PIXELS).float().numpy(), SHAPE)
    np.testing.assert_array_equal(codes, model.input_table[np.arange(3), PIXELS])


@pytest.mark.parametrize(("shape", "tensor"), [((1, 20, 3), (3, 1, 20)), ((7,), (7,))])
def test_real_numbers_are_coded_as_the_first_quantizer_codes_them(shape, tensor):
    def body(n, x):
        x = n.q(
            n.part(lambda: (nn.BatchNorm2d if x.dim() == 4 else nn.BatchNorm1d)(x.size(1)), x), 4, signed=True
        )
        return n.head(n.block(x, kernel=(1, 5)) if x.dim() == 4 else x)

    x = torch.tensor(np.random.default_rng(0).normal(1, 3, (50, *tensor)))
    network = settled(body, x)
    model = to_model(network, shape, is_picture=False)
    assert not model.source_input.is_picture and model.source_input.shape == tensor
    assert_same(model, model.source_input.codes(x.numpy(), model.input_shape), [network(x)])


def test_a_final_softmax_is_dropped_and_the_module_is_left_as_it_was():
    network = settled(lambda n, x: n.head(n.block(x)))
    plain, state = (
        to_model(network, SHAPE),
        {name: part.clone() for name, part in network.state_dict().items()},
    )
    whole = nn.Sequential(network, nn.LogSoftmax(1)).train()
    network.parts[0].weight_dropout = DropConnect(0.5)
    with torch.inference_mode():
        assert model_hash(to_model(whole, SHAPE)) == model_hash(plain)
    assert all(part.training and not part._forward_hooks for part in whole.modules())
    assert all(torch.equal(part, state[name]) for name, part in network.state_dict().items())


def test_final_sigmoids_are_independent_labels():
    network = settled(lambda n, x: n.head(n.block(x)))
    assert to_model(network, SHAPE).results[0].even_odds is None
    assert to_model(nn.Sequential(network, nn.Sigmoid()), SHAPE).results[0].even_odds == 0


def through_a_view(n, x):
    return ((y := n.conv(x)).flatten(1).relu_(), n.q(y))


# fmt: off
REFUSED = {
    "no operation `sin`": lambda n, x: n.conv(x).sin(),
    "is not quantized": lambda n, x: n.conv(x).tanh(),
    "uneven steps": lambda n, x: Quantizer(2)(n.conv(x).sigmoid()),
    "no operation `bool`": lambda n, x: n.q(x) if x else x,
    "no operation `setitem`": lambda n, x: torch.zeros(x.shape).__setitem__(slice(None), x),
    "use QuantConv2d": lambda n, x: F.conv2d(x, torch.ones(1, 3, 1, 1).double()),
    "give it weight_bits": lambda n, x: QuantConv2d(3, 1, 1, weight_bits=None).double()(x),
    r"reading test_to_model.py:\d+ in parts.0 .*not quantized": lambda n, x: F.avg_pool2d(n.conv(x), 2),
    "sums of two layers": lambda n, x: Quantizer(2)(n.conv(x) + n.conv(x)),
    "need more than 8 bits": lambda n, x: Quantizer(8)((x := n.block(x, 8)) + n.conv(x)),
    "no simple ratio": lambda n, x: QuantConv2d(3, 1, 1).double()(n.norm(x)),
    "its padding has no code": lambda n, x: QuantConv2d(3, 1, 3, 1, 1).double()(x - 0.5),
    "window is dilated": lambda n, x: F.max_pool2d(x, 2, dilation=2),
    "do not divide the map": lambda n, x: F.adaptive_avg_pool2d(x, 3),
    "nor bilinearly": lambda n, x: F.interpolate(x, scale_factor=2, mode="bicubic"),
    "divides one map by another": lambda n, x: x / x,
    "differ from pixel to pixel": lambda n, x: x + torch.arange(10),
    "mixes the samples": lambda n, x: x.reshape(-1, 80),
    "samples of a batch": lambda n, x: x.flatten(1).softmax(0),
    "across channels": lambda n, x: x.mean(1),
    "training=self.training": lambda n, x: F.dropout(x),
    "track running ones": lambda n, x: nn.BatchNorm2d(3, affine=False, track_running_stats=False).eval()(x),
    "can only end the network": lambda n, x: x.softmax(1) + 1,
    "not finite": lambda n, x: x / 0,
    "PyTorch cannot run it": lambda n, x: QuantLinear(7, 2).double()(x.flatten(1)),
}
# fmt: on


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_line(message):
    body, network = REFUSED[message], Net(REFUSED[message])
    network.register_buffer("like", torch.zeros(1).double())
    with contextlib.suppress(RuntimeError):
        network(as_input(PIXELS))
    with pytest.raises(BitvggError, match=rf"^test_to_model.py:{body.__code__.co_firstlineno} .*{message}"):
        to_model(network, SHAPE)


def test_a_refusal_names_the_part_of_a_sequential():
    network = nn.Sequential(QuantConv2d(3, 4, 3), nn.Sequential(nn.BatchNorm2d(4), nn.Softsign()))
    with pytest.raises(BitvggError, match=r"in 1.1 \(Softsign\): the engine has no operation `softsign`"):
        to_model(network, SHAPE)


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        (through_a_view, {}, "changed in place"),
        (lambda n, x: n.head(x).relu(), {}, "an unquantized output is clamped"),
        (lambda n, x: (n.head(x), 3), {}, "output2 is not a tensor computed from its input"),
        (lambda n, x: n.head(x), {"is_picture": False}, "the input does not pass one quantizer"),
        (lambda n, x: n.head(x), {"class_names": ["a"]}, "1 class names for 5 scores"),
        (lambda n, x: n.head(x), {"input_shape": (8, 10)}, r"must be \(height, width, channels\)"),
        (lambda n, x: n.head(x), {"input_shape": (10**6, 10**6, 3)}, "far more than an engine takes"),
    ],
)
def test_other_mistakes_are_named(body, options, message):
    with pytest.raises(BitvggError, match=message):
        to_model(settled(body), **{"input_shape": SHAPE, **options})


def test_what_the_engine_refuses_is_traced_to_its_line(monkeypatch):
    monkeypatch.setattr(builder, "engine_refusals", lambda model: [BrokenLimit(1, "conv2", "too wide")])
    with pytest.raises(BitvggError, match=r"py:\d+ in parts.2 \(QuantConv2d\): too wide"):
        to_model(settled(lambda n, x: n.head(n.block(n.block(x)))), SHAPE)
