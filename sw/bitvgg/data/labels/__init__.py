"""Labelled photographs, as the labelling tools write them. docs/labels.md has the usual cases. These
are the rarer ones.

Splits:
- Paths in a list from another machine are matched by their endings. A list that leads to no photograph, while
  some are in no split, is refused. A `val` that names just what `train` names is ignored, with a note.
- A folder with a name in `split_names` is no class, even if it holds pictures itself. The exceptions, with a
  note, are a `train` among other classes and a `valid` beside `invalid`.

Files:
- A VOC, YOLO or LabelMe file belongs to the photograph of its name beside it, or else in the matching folder
  (`labels/val` for `images/val`), and never to a namesake in another split.
- Folders of masks or thumbnails, and hidden files, hold no photographs.
- A table of classes that agrees with the folders may stay, though it is not read.
- An empty name, or a blank line in `classes.txt`, keeps its number. Each of labelImg's folders has its own.

Shapes:
- Grouped outlines are one object, and corners in the wrong order are sorted. A photograph whose shapes are
  all skipped is skipped.
- A confidence or track number after a YOLO box is ignored, and so is an angle that passes for one: from 0 to
  1, or whole. Tools measure any other bare angle differently, so its box is skipped unless a polygon gives
  the corners.
- CVAT sets `iscrowd` on masks, which count as objects.

Label Studio:
- Its links and renamed uploads (`0a1b2c3d-my_nut.jpg`) lead to the originals.
- The numbers in `notes.json` count, and not the order of `classes.txt`.
- A task that is skipped or unlabelled, or has brush or vector regions, is skipped. Of several annotations the
  ground truth counts, or else the newest.
"""

from .album import Album, Photo
from .dividing import Shares, load_photos
from .reading import find_photos
from .split_names import SPLITS

__all__ = ["SPLITS", "Album", "Photo", "Shares", "find_photos", "load_photos"]
