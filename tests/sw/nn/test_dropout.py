import pytest
import torch
from torch.nn.utils import parametrize

from bitvgg.nn import CFARDropout, DropConnect, MedianDropout, StandardDropout

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
NOISE_NODES, SIGNAL_NODES = 16_000, 4_000


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def mixture(samples=8):
    """Unit Gaussian noise, then signal far above it."""
    return torch.cat([torch.randn(samples, NOISE_NODES), 30 + torch.randn(samples, SIGNAL_NODES)], dim=1)


@pytest.mark.parametrize("alpha", [0.01, 0.03, 0.1, 0.3])
def test_the_false_alarm_rate_is_alpha_at_any_scale_and_offset(alpha):
    scales = torch.tensor([1e-3, 0.1, 1, 1, 1, 7, 100, 1e4])[:, None]
    offsets = torch.tensor([0, -5, 0, 1000, -1000, 3, 1e4, 0])[:, None]
    values = mixture() * scales + offsets
    high = (values > CFARDropout(alpha=alpha).threshold(values)).float()
    assert high[:, :NOISE_NODES].mean(1).tolist() == pytest.approx([alpha] * 8, rel=0.05, abs=0.003)
    assert high[:, NOISE_NODES:].all()


def test_a_median_threshold_lets_the_false_alarm_rate_follow_the_signal():
    values = mixture()
    high = (values > MedianDropout().threshold(values)).float()
    assert high.mean(1).tolist() == pytest.approx([0.5] * 8, abs=1e-3)
    assert high[:, :NOISE_NODES].mean().item() == pytest.approx(0.375, abs=1e-3)


@pytest.mark.parametrize("kind", [CFARDropout, MedianDropout, StandardDropout])
@pytest.mark.parametrize("keep", [0.5, 0.8, 0.95])
def test_the_kept_share_is_keep(kind, keep):
    kept = kind(keep)(mixture()) != 0
    assert kept.float().mean(1).tolist() == pytest.approx([keep] * 8, abs=0.015)


@pytest.mark.parametrize(("gamma", "expected"), [(None, 0.8), (1.0, 1.0), (0.7, 0.7)])
def test_high_nodes_are_kept_with_probability_gamma(gamma, expected):
    kept = CFARDropout(0.6, gamma=gamma)(mixture()) != 0
    assert kept[:, NOISE_NODES:].float().mean().item() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("rescale", ["node", "share"])
def test_alpha_zero_is_standard_dropout(rescale):
    dropout, values = CFARDropout(0.75, alpha=0, rescale=rescale), mixture()
    assert (dropout.keep_probability(values) == 0.75).all()
    dropped = dropout(values)
    torch.testing.assert_close(dropped, values * (dropped != 0) / 0.75)


def test_rescaling_by_node_keeps_each_mean_and_by_share_favours_high_nodes():
    evidence = mixture(32)
    ones = torch.ones_like(evidence)
    by_node = CFARDropout(0.6, rescale="node")(ones, evidence)
    assert by_node[:, :NOISE_NODES].mean().item() == pytest.approx(1, abs=0.01)
    assert by_node[:, NOISE_NODES:].mean().item() == pytest.approx(1, abs=0.01)
    by_share = CFARDropout(0.6, rescale="share")(ones, evidence)
    assert by_share[:, NOISE_NODES:].mean().item() == pytest.approx(0.8 / 0.6, abs=0.01)


def test_low_nodes_are_never_all_dropped():
    values = torch.cat([torch.zeros(1, 1000), torch.ones(1, 9000)], dim=1)
    assert CFARDropout(0.2, gamma=1).keep_probability(values).min().item() == pytest.approx(0.01)


@pytest.mark.parametrize("kind", [CFARDropout, MedianDropout, StandardDropout, DropConnect])
def test_evaluation_is_the_identity(kind):
    values = mixture()
    assert torch.equal(kind(0.5).eval()(values), values)


@pytest.mark.parametrize("kind", [CFARDropout, MedianDropout])
@pytest.mark.parametrize("constant", [0.0, 0.1, -7.3, 1e30])
def test_constant_input_gives_plain_dropout_and_no_nan(kind, constant):
    values = torch.full((3, 1001), constant, requires_grad=True)
    dropout = kind(0.8)
    dropped = dropout(values)
    dropped.sum().backward()
    assert dropped.isfinite().all() and values.grad.isfinite().all()
    assert (dropout.keep_probability(values) == 0.8).all()


@pytest.mark.parametrize("kind", [CFARDropout, MedianDropout])
@pytest.mark.parametrize("shape", [(), (9,), (4, 1), (0, 5), (2, 3, 5), (2, 3, 4, 5), (1, 2, 3, 4, 5)])
def test_any_shape_works(kind, shape):
    dropped = kind()(torch.randn(shape))
    assert dropped.shape == shape and dropped.isfinite().all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions_keep_their_type_and_the_kept_share(device, dtype):
    dropped = CFARDropout(0.8)((mixture() * 1000).to(device, dtype))  # Its sums overflow float16.
    assert (dropped.dtype, dropped.device.type) == (dtype, device) and dropped.isfinite().all()
    assert (dropped[:, NOISE_NODES:] != 0).float().mean().item() == pytest.approx(0.9, abs=0.01)
    assert (dropped != 0).float().mean().item() == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("device", DEVICES)
def test_under_autocast_the_gradient_flows_through_kept_nodes_only(device):
    with torch.autocast(device, torch.bfloat16):
        hidden = torch.nn.Conv2d(3, 8, 3, device=device)(torch.randn(2, 3, 8, 8, device=device))
        dropped = CFARDropout(0.5)(hidden)
    (gradient,) = torch.autograd.grad(dropped.sum(), hidden)
    assert dropped.dtype == torch.bfloat16
    assert torch.equal(gradient != 0, dropped != 0)


def test_dropconnect_drops_weights_in_training_only():
    layer = torch.nn.Linear(200, 200)
    original = layer.weight.detach().clone()
    parametrize.register_parametrization(layer, "weight", DropConnect(0.7))
    assert (layer.weight != 0).float().mean().item() == pytest.approx(0.7, abs=0.01)
    assert torch.equal(layer.eval().weight, original)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("keep", 0),
        ("keep", 1.1),
        ("keep", float("nan")),
        ("alpha", -0.1),
        ("alpha", 1),
        ("gamma", 2),
        ("rescale", "x"),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        CFARDropout(**{name: value})


def test_evidence_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="evidence"):
        CFARDropout()(torch.ones(2, 3), torch.ones(2, 1))
