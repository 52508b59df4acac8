"""What a model knows beyond its arithmetic, kept in the graph's metadata."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from onnx import ModelProto

from bitvgg_golden import BitvggError

KEY = "bitvgg"
# Version 2 adds `is_picture`, and 3 `even_odds`. Each is written only where it is needed.
VERSIONS = (1, 2, 3)


@dataclass(frozen=True)
class Metadata:
    """The graph's first output times `output_scale` is the logit. A picture comes as pixel/255 in NCHW.

    With `even_odds`, each score is a label of its own, whose logit is zero at that value of the output.
    """

    class_names: list[str]
    output_scale: float
    preprocessing: dict[str, Any]
    is_picture: bool = True
    even_odds: float | None = None


def write_metadata(graph: ModelProto, metadata: Metadata) -> None:
    fields = {"version": 3, **asdict(metadata)}
    if metadata.even_odds is None:
        del fields["even_odds"]
        fields["version"] = 2
        if metadata.is_picture:
            del fields["is_picture"]
            fields["version"] = 1
    graph.metadata_props.add(key=KEY, value=json.dumps(fields, sort_keys=True))


def read_metadata(graph: ModelProto) -> Metadata | None:
    text = next((entry.value for entry in graph.metadata_props if entry.key == KEY), None)
    if text is None:
        return None
    try:
        fields = json.loads(text)
        if fields["version"] not in VERSIONS:
            raise BitvggError(
                f"the graph's metadata has version {fields['version']}; this bitvgg reads {VERSIONS}"
            )
        return Metadata(
            list(fields["class_names"]),
            float(fields["output_scale"]),
            dict(fields["preprocessing"]),
            bool(fields.get("is_picture", True)),
            float(fields["even_odds"]) if "even_odds" in fields else None,
        )
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise BitvggError(f"the graph's {KEY!r} metadata is malformed ({error!r})") from error
