"""An exported ONNX file ends in a digest of the rest, which tells it from one that has since been edited."""

import hashlib
from pathlib import Path

# Protobuf takes fields in any order, and this is a model's `doc_string`.
_FIELD = b"\x32"


def sealed(contents: bytes) -> bytes:
    text = f"Exported by bitvgg. Seal version 1: {hashlib.sha256(contents).hexdigest()}".encode()
    return contents + _FIELD + bytes([len(text)]) + text


def is_sealed(path: Path) -> bool:
    contents = path.read_bytes()
    return contents == sealed(contents[: -len(sealed(b""))])
