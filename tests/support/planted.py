"""Copies of the hardware's sources with a fault planted in them."""

import re
import shutil

from bitvgg_flow.design import Design


def edited_copy(source, target, file, old, new):
    """`old` is text, or a compiled pattern."""
    shutil.copytree(source, target)
    pattern = old if isinstance(old, re.Pattern) else re.escape(old)
    text, edits = re.subn(pattern, new, (target / file).read_text(encoding="utf-8"))
    assert edits, f"{file} no longer has {old}"
    (target / file).write_text(text, encoding="utf-8")
    return target


def faulty_design(design, folder, module, old, new):
    (path,) = (path for path in design.sources if path.stem == f"bitvgg_{module}")
    file = path.relative_to(design.folder)
    return Design(design.config, edited_copy(design.folder, folder / "rtl", file, old, new))
