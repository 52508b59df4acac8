"""What a `.tflite` file says of itself as a detector."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress

from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from bitvgg_golden import BitvggError

from ..importing.head_statements import (
    MAX_STATEMENT_BYTES,
    HeadStatements,
    SsdOperator,
    literal,
    ultralytics_statements,
)
from ..tails.on_litert import DETECTION_OPERATOR
from .graph import DAMAGE, StoredGraph

# Ultralytics' exporter has used each.
_JSON_FILES = ("metadata.json", "TFLITE_ULTRALYTICS_METADATA.json")
_LITERAL_FILES = ("temp_meta.txt", "meta.txt")


def head_statements(graph: StoredGraph) -> HeadStatements:
    try:
        if operator := _ssd_operator(graph):
            return HeadStatements(graph.statements.value_labels, ssd=operator)
    except DAMAGE:
        raise BitvggError(
            f"the options of {DETECTION_OPERATOR} are damaged; convert the graph again"
        ) from None
    with suppress(*DAMAGE):
        return ultralytics_statements(_archived_fields(graph.content))
    return HeadStatements()


def _ssd_operator(graph: StoredGraph) -> SsdOperator | None:
    outputs = list(graph.outputs.values())
    for operator in graph.operators:
        if DETECTION_OPERATOR in operator.kind and len(set(operator.outputs) & set(outputs)) == 4:
            stored = schema.Model.GetRootAs(graph.content).Subgraphs(0).Operators(operator.number)
            options = flexbuffers.Loads(stored.CustomOptionsAsNumpy().tobytes())
            rows = 1 if options.get("use_regular_nms") else int(options["max_classes_per_detection"])
            return SsdOperator(tuple(map(outputs.index, operator.outputs)), int(options["num_classes"]), rows)
    return None


def _archived_fields(content: bytes) -> Mapping[str, object]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in (*_JSON_FILES, *_LITERAL_FILES):
            if name in archive.namelist():
                with archive.open(name) as file:
                    text = file.read(MAX_STATEMENT_BYTES).decode()
                fields = json.loads(text) if name in _JSON_FILES else literal(text)
                return fields if isinstance(fields, dict) else {}
    return {}
