"""Small data sets in the official formats, which a network can learn in seconds."""

import gzip
import struct

import numpy as np
from PIL import Image

from bitvgg.data import Split


def patterns(count, side=32, channels=3, classes=10, seed=0):
    """Noisy pictures of one blocky pattern a class. Every seed shares the patterns."""
    blocks = np.random.default_rng(0).integers(0, 2, (classes, 4, 4, channels))
    cells = np.arange(side) * 4 // side
    labels = np.arange(count) % classes
    clean = 64 + 128 * blocks[labels][:, cells][:, :, cells]
    images = np.random.default_rng(seed + 1).normal(clean, 30).clip(0, 255).astype(np.uint8)
    return Split(images, labels, tuple(map(str, range(classes))))


def write_mnist(folder, train, test, packed=True):
    folder.mkdir(parents=True, exist_ok=True)
    for prefix, split in (("train", train), ("t10k", test)):
        for part, array in (("images", split.images[..., 0]), ("labels", split.labels.astype(np.uint8))):
            data = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes()
            name = f"{prefix}-{part}-idx{array.ndim}-ubyte{'.gz' if packed else ''}"
            (folder / name).write_bytes(gzip.compress(data) if packed else data)
    return folder


def cifar10_batches(train, test):
    """Each batch's name, rows of planar pixels, and labels."""
    size = len(train) // 5
    parts = {
        f"data_batch_{index + 1}": train.select(slice(index * size, (index + 1) * size)) for index in range(5)
    }
    for name, part in {**parts, "test_batch": test}.items():
        yield name, part.images.transpose(0, 3, 1, 2).reshape(len(part), -1), part.labels


def write_cifar10(folder, train, test):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows, labels in cifar10_batches(train, test):
        np.column_stack([labels.astype(np.uint8), rows]).tofile(folder / f"{name}.bin")
    return folder


def write_svhn(folder, train, test):
    from scipy.io import savemat

    folder.mkdir(parents=True, exist_ok=True)
    for name, split in (("train", train), ("test", test)):
        labels = np.where(split.labels == 0, 10, split.labels).astype(np.uint8)[:, None]
        contents = {"X": np.moveaxis(split.images, 0, 3), "y": labels}
        savemat(folder / f"{name}_32x32.mat", contents, do_compression=True)
    return folder


def write_class_folders(folder, split, names):
    for index, (image, label) in enumerate(zip(split.images, split.labels, strict=True)):
        (folder / names[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / names[label] / f"{index:03}.png")
    return folder
