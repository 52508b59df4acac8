"""Labelled photographs, as the labelling tools write them. docs/labels.md describes the layouts."""

from .album import Album, Photo
from .dividing import Shares, load_photos
from .reading import find_photos
from .split_names import SPLITS

__all__ = ["SPLITS", "Album", "Photo", "Shares", "find_photos", "load_photos"]
