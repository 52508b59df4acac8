"""What a command prints: its outcome, warnings and tables."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """`data` is printed under `--json`, and `text` otherwise. A failed check gives exit status 1."""

    data: Any
    text: str
    passed: bool = True


def warn(message: str) -> None:
    print("bitvgg:", message, file=sys.stderr)


@contextmanager
def library_warnings() -> Iterator[None]:
    """Prints what the Python API would warn of as the command's own warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        warn(f"warning: {message}")


def dimensions(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns: text to the left, and columns that hold whole numbers to the right."""
    numeric = [any(isinstance(row[column], int) for row in rows) for column in range(len(header))]
    cells = [header, *([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    )
