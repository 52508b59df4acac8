"""JSON and XML files, before it is known which tool wrote them."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from bitvgg_golden import BitvggError

from .tree import MAX_TEXT_BYTES, read_bytes, read_start

# For a file that labels many photographs. COCO's own largest has 448 MiB.
MAX_EXPORT_BYTES = 2**30
_XML_ERRORS = (ValueError, LookupError, ElementTree.ParseError)
_XML_PROLOGUE_BYTES = 4096


def parsed_json(path: Path, contents: bytes) -> Any:
    try:
        return json.loads(contents)
    except UnicodeDecodeError as error:
        raise BitvggError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise BitvggError(f"{path} is not valid JSON: {error}") from error


def parsed_xml(path: Path, limit: int = MAX_TEXT_BYTES) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_bytes(path, limit).lstrip())
    except _XML_ERRORS as error:
        raise BitvggError(
            f"{path} is not well-formed XML in UTF-8 or a declared encoding: {error}"
        ) from error


def root_tag(path: Path) -> str | None:
    """Without its namespace. None if the file is broken before it."""
    parser: Any = ElementTree.XMLPullParser(("start",))
    with suppress(BitvggError, *_XML_ERRORS):
        parser.feed(read_start(path, _XML_PROLOGUE_BYTES).lstrip())
        for _, root in parser.read_events():
            return str(root.tag).rpartition("}")[2]
    return None
