"""Quantizes float networks, compares each with ONNX Runtime on photographs, and runs one input on the RTL.

Usage: pretrained.py PHOTOS FOLDER NETWORK... PHOTOS has the folders `calibration` and `test`. A network is
the name of a timm model, or an ONNX file that takes BGR pixels of 0 to 255. Models are kept in FOLDER.
"""

import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import onnxruntime
from onnxruntime.quantization import QuantType, quantize_static
from PIL import Image, ImageOps

from bitvgg import open_backend
from bitvgg.importing import ImportOptions, import_network
from bitvgg.outputs import listed, sigmoid, softmax
from bitvgg.qonnx.importer.network import OnnxNetwork
from bitvgg.tails import final_names, final_outputs
from bitvgg_golden import predict, save_model

CROP_SHARE = 0.875
# The float network is sure of a photograph if it gives one class this probability.
SURE = 0.5
IMAGENET = {"scale": 1 / 255, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
OPENCV = {"scale": 1, "mean": 0, "std": 1, "channel_order": "bgr"}


def middles(folder, side):
    """One square of each photograph, as ImageNet's classifiers are tested."""
    whole = round(side / CROP_SHARE)
    photos = (ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in sorted(folder.iterdir()))
    return np.stack([ImageOps.crop(ImageOps.fit(one, (whole, whole)), (whole - side) // 2) for one in photos])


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


def fed(session, pictures, feed):
    ordered = pictures[..., ::-1] if feed.get("channel_order") else pictures
    for one in ordered:
        values = ((one * feed["scale"] - feed["mean"]) / feed["std"]).transpose(2, 0, 1)
        yield {session.get_inputs()[0].name: values[None].astype(np.float32)}


def outputs_of(session, names, pictures, feed):
    runs = [session.run(names, one) for one in fed(session, pictures, feed)]
    return list(map(np.vstack, zip(*runs, strict=True)))


def yardstick(path, folder, inputs):
    """ONNX Runtime's own quantizer, with a scale for each row of weights."""
    reader, made = SimpleNamespace(get_next=lambda: next(inputs, None)), folder / f"{path.stem}.int8.onnx"
    quantize_static(path, made, reader, per_channel=True, activation_type=QuantType.QUInt8)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Without VNNI, its quickest products saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(made, options)


def compare(label, ours, theirs, has_classes):
    print(f"{label}: {np.square(ours - theirs).mean() / theirs.var(axis=0).mean():.2%} of the variance lost")
    if has_classes:
        same, is_sure = ours.argmax(axis=1) == theirs.argmax(axis=1), softmax(theirs).max(axis=1) >= SURE
        print(
            f"  The same class for {same.mean():.1%} of {len(same)} photographs, and for"
            f" {same[is_sure].mean():.1%} of the {is_sure.sum()} that the float network is sure of"
        )


def check(photos, folder, network):
    is_file = network.endswith(".onnx")
    path, feed = (Path(network), OPENCV) if is_file else (folder / f"{network}.onnx", IMAGENET)
    if not path.exists():
        export_timm(network, path)
    session, kept = onnxruntime.InferenceSession(path), folder / f"{path.stem}.bvgg"
    side = session.get_inputs()[0].shape[-1]
    samples, pictures = (middles(photos / split, side) for split in ("calibration", "test"))
    report = import_network(OnnxNetwork(path), ImportOptions(**feed, inputs=samples))
    print(*list(report.lines())[1:], sep="\n")
    save_model(model := report.checked_model(), kept)
    names = final_names(model)
    wanted = outputs_of(session, names, pictures, feed)
    outputs = final_outputs(model, listed(predict(model, pictures)))
    for name, ours, theirs in zip(names, outputs, wanted, strict=True):
        compare(name, sigmoid(ours) if 0 <= theirs.min() <= theirs.max() <= 1 else ours, theirs, not is_file)
    if not is_file:
        other = yardstick(path, folder, fed(session, samples, feed))
        compare("ONNX Runtime's quantizer", *outputs_of(other, names, pictures, feed), *wanted, True)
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
