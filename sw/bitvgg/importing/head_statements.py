"""What a file says of itself as a detector."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MAX_STATEMENT_BYTES = 2**20


class SsdOperator(NamedTuple):
    """`outputs` are the places of its boxes, classes, scores and count among the graph's."""

    outputs: tuple[int, ...]
    classes: int
    rows_per_box: int


@dataclass(frozen=True)
class HeadStatements:
    """Ultralytics' exporter names the network's `task`, such as detect or pose."""

    labels: Sequence[str] = ()
    task: str | None = None
    ssd: SsdOperator | None = None


def ultralytics_statements(fields: Mapping[str, object]) -> HeadStatements:
    """Its `names` map each class's number to its name, perhaps as a Python literal."""
    names, task = fields.get("names"), fields.get("task")
    names = literal(names) if isinstance(names, str) else names
    if isinstance(names, dict):
        by_number = {str(number): name for number, name in names.items()}
        names = [by_number.get(str(number), number) for number in range(len(names))]
    labels = tuple(map(str, names)) if isinstance(names, list) else ()
    return HeadStatements(labels, task if labels and isinstance(task, str) else None)


def literal(text: str) -> object:
    """None unless it is one. Nothing in it is run."""
    try:
        return ast.literal_eval(text[:MAX_STATEMENT_BYTES])
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
