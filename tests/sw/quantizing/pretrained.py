"""Quantizes float networks, compares each with ONNX Runtime on photographs, and runs one input on the RTL.

Usage: pretrained.py PHOTOS FOLDER NETWORK... PHOTOS has the folders `calibration` and `test`. A network is
the name of a timm model, or an ONNX file that takes BGR pixels of 0 to 255. Models are kept in FOLDER.
"""

import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

from bitvgg import open_backend
from bitvgg.importing import ImportOptions, import_network
from bitvgg.outputs import listed, sigmoid
from bitvgg.qonnx.importer.network import OnnxNetwork
from bitvgg.tails import final_names, final_outputs
from bitvgg_golden import load_model, predict, save_model

CALIBRATION_CROPS, TEST_CROPS = 44, 120
IMAGENET = {"scale": 1 / 255, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
OPENCV = {"scale": 1, "mean": 0, "std": 1, "channel_order": "bgr"}


def crops(folder, count, side):
    """Seeded squares of half a photograph's shorter side or more, from each in turn."""
    photos = [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in sorted(folder.iterdir())]
    generator, found = np.random.default_rng(0), []
    for photo in (photos[index % len(photos)] for index in range(count)):
        size = min(photo.size) * generator.uniform(0.5, 1)
        left, top = (generator.uniform(0, whole - size) for whole in photo.size)
        found.append(photo.resize((side, side), Image.BICUBIC, (left, top, left + size, top + size)))
    return np.stack(found)


def export_timm(name, path):
    import torch

    # timm imports torchvision, which these networks do not use, and which needs its own build of PyTorch.
    for part in ("", ".datasets", ".ops.misc", ".transforms", ".transforms.functional"):
        sys.modules[f"torchvision{part}"] = MagicMock(
            FrozenBatchNorm2d=type("Unused", (torch.nn.Module,), {}),
            ToTensor=object,
            RandomResizedCrop=object,
        )
    sys.modules["torchvision.models.feature_extraction"] = MagicMock()
    import timm

    network = timm.create_model(name, pretrained=True).eval()
    torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), path, dynamo=False)


def compare(model, session, pictures, feed):
    ordered = pictures[..., ::-1] if feed.get("channel_order") else pictures
    values = ((ordered * feed["scale"] - feed["mean"]) / feed["std"]).transpose(0, 3, 1, 2).astype(np.float32)
    runs = [session.run(final_names(model), {session.get_inputs()[0].name: one[None]}) for one in values]
    outputs = final_outputs(model, listed(predict(model, pictures)))
    for name, ours, theirs in zip(final_names(model), outputs, map(np.vstack, zip(*runs)), strict=True):  # noqa: B905
        ours = sigmoid(ours) if 0 <= theirs.min() <= theirs.max() <= 1 else ours
        print(
            f"{name}: {np.square(ours - theirs).mean() / theirs.var(axis=0).mean():.2%} of the variance lost"
        )
        if model.class_names:
            best = ours.argmax(axis=1)[:, None]
            first, five = ((theirs.argsort(axis=1)[:, -n:] == best).any(axis=1).mean() for n in (1, 5))
            print(f"On {len(pictures)} crops: the same class {first:.1%}, one of its best five {five:.1%}")


def check(photos, folder, network):
    is_file = network.endswith(".onnx")
    path, feed = (Path(network), OPENCV) if is_file else (folder / f"{network}.onnx", IMAGENET)
    if not path.exists():
        export_timm(network, path)
    session, kept = onnxruntime.InferenceSession(path), folder / f"{path.stem}.bvgg"
    side = session.get_inputs()[0].shape[-1]
    if not kept.exists():
        options = ImportOptions(
            **feed, inputs=crops(photos / "calibration", CALIBRATION_CROPS, side), max_loss=100
        )
        report = import_network(OnnxNetwork(path), options)
        print(*list(report.lines())[1:], sep="\n")
        save_model(report.checked_model(), kept)
    model, pictures = load_model(kept), crops(photos / "test", TEST_CROPS, side)
    compare(model, session, pictures, feed)
    with open_backend("verilator", model, config="full") as rtl:
        for found, wanted in zip(
            listed(rtl.predict(pictures[:1])), listed(predict(model, pictures[:1])), strict=True
        ):
            np.testing.assert_array_equal(found, wanted, strict=True)
    print("One input on the simulated RTL equals the golden model")


if __name__ == "__main__":
    for one in sys.argv[3:]:
        print(f"\n{one}")
        check(Path(sys.argv[1]), Path(sys.argv[2]), one)
