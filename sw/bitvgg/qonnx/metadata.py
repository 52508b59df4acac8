"""What a model knows beyond its arithmetic, kept in the graph's metadata."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from onnx import ModelProto

from bitvgg_golden import BitvggError

KEY = "bitvgg"
VERSION = 1


@dataclass(frozen=True)
class Metadata:
    """The graph's output times `output_scale` is the logit."""

    class_names: list[str] = field(default_factory=list)
    output_scale: float = 1.0
    preprocessing: dict[str, Any] = field(default_factory=dict)


def write_metadata(graph: ModelProto, metadata: Metadata) -> None:
    graph.metadata_props.add(
        key=KEY, value=json.dumps({"version": VERSION, **asdict(metadata)}, sort_keys=True)
    )


def read_metadata(graph: ModelProto) -> Metadata:
    text = next((entry.value for entry in graph.metadata_props if entry.key == KEY), None)
    if text is None:
        return Metadata()
    try:
        fields = json.loads(text)
        if fields["version"] != VERSION:
            raise BitvggError(
                f"the graph's metadata has version {fields['version']}; this bitvgg reads {VERSION}"
            )
        return Metadata(
            list(fields["class_names"]), float(fields["output_scale"]), dict(fields["preprocessing"])
        )
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise BitvggError(f"the graph's {KEY!r} metadata is malformed ({error!r})") from error
