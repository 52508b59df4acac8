"""Labelled images from the files of CIFAR-10, MNIST and SVHN, or from folders of pictures."""

from .loading import load_for_model, load_split
from .split import Split

__all__ = ["Split", "load_for_model", "load_split"]
