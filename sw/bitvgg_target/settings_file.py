"""Reads the small TOML files that describe an engine's size or a board."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bitvgg_golden import BitvggError

FORMAT_VERSION = 1
_MOST_BYTES = 2**16
_KINDS = {int: "a whole number", float: "a number", str: "text in quotes", dict: "a table"}


def read_settings(path: Path) -> dict[str, Any]:
    """The file's keys, but for its `version`."""
    # A board reads neither kind of file, and may lack the parser.
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise BitvggError(f"it is over {_MOST_BYTES // 1024} KiB, so it is not a file of settings")
        settings = tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise BitvggError(error.strerror or str(error)) from error
    except UnicodeDecodeError as error:
        raise BitvggError("it is not UTF-8 text; save it in that encoding") from error
    except (ValueError, RecursionError) as error:
        raise BitvggError(f"it is not TOML: {error}") from error
    version = settings.pop("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise BitvggError(f"its version is {version!r}, and this release reads the number {FORMAT_VERSION}")
    return settings


def check_keys(table: Mapping[str, Any], kinds: Mapping[str, type], prefix: str = "") -> None:
    """`table` must have exactly these keys. A whole number will do for a `float`."""
    listing = ", ".join(prefix + key for key in kinds)
    for key in table:
        if key not in kinds:
            raise BitvggError(f"unknown key {prefix + key!r}; the keys are {listing}")
    for key, kind in kinds.items():
        if key not in table:
            raise BitvggError(f"{prefix}{key} is missing; the keys are {listing}")
        if type(table[key]) not in (kind, int if kind is float else kind):
            raise BitvggError(f"{prefix}{key} is {table[key]!r}; it must be {_KINDS[kind]}")
