"""Reading an ONNX file that nobody has vouched for.

ONNX lets a tensor name any other file, and qonnx imports a node's domain as a Python module. Neither gets
past here, so qonnx never sees them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper

from bitvgg_golden import BitvggError

from ...importing.naming import checked_names
from ...lowering import rules
from ...lowering.refusals import Refusal, Refusals
from ...onnx_safety import QONNX_DOMAIN, QONNX_OPERATORS, has_plain_attributes
from ..metadata import Metadata, read_metadata
from ..nodes import MAX_FILE_BYTES, ONNX_DOMAINS, describe, onnx_opset
from .endings import DroppedNodes, find_post_processing, needed_nodes
from .external_data import embed_external_data
from .respelling import respell

MAX_NODES = 4096

# Old exports give QONNX's operators other domains, or none.
QONNX_DOMAINS = {QONNX_DOMAIN, "onnx.brevitas", "finn.custom_op.general", "finn", *ONNX_DOMAINS}


@dataclass(frozen=True)
class OnnxFile:
    """A well-formed graph with one input, a name on every node, and no post-processing.

    That is in `whole`, and `dropped` has the part that follows each output. A node in `refusals` has given
    way to an Identity, so that the rest can still be judged. `kernels` are the `Executor`'s.
    """

    model: ModelProto
    whole: GraphProto
    dropped: dict[str, list[DroppedNodes]]
    metadata: Metadata | None
    refusals: list[Refusal]
    kernels: dict[str, ModelProto]


def load_graph(path: str | Path, chosen: Sequence[str] | None = None) -> OnnxFile:
    """It may end at `chosen` tensors. Only the file's own outputs lose their post-processing."""
    file = _parse(Path(path))
    graph = file.graph
    if len(graph.node) > MAX_NODES:
        raise BitvggError(f"the graph has {len(graph.node)} nodes; the limit is {MAX_NODES}")
    for index, node in enumerate(graph.node):
        node.name = node.name or f"{node.op_type}_{index}"
    held = (item.t for node in graph.node for item in node.attribute if item.HasField("t"))
    embed_external_data([*graph.initializer, *held], Path(path))
    kernels = respell(file)
    metadata, authors = read_metadata(file), [output.name for output in graph.output]
    if chosen is not None:
        names = checked_names(
            chosen, dict.fromkeys(name for node in graph.node for name in node.output if name)
        )
        del graph.output[:]
        graph.output.extend(ValueInfoProto(name=name) for name in names)
        if metadata and names[:1] != authors[:1]:
            metadata = replace(metadata, class_names=[], output_scale=1.0, even_odds=None)
    outputs = find_post_processing(graph, authors)
    nodes = needed_nodes(graph, (output.name for output in graph.output))
    # Whatever else would be refused follows from these.
    if recurrent := [node for node in nodes if node.op_type in ("GRU", "LSTM", "RNN")]:
        raise Refusals([rules.FEED_FORWARD.refusal(describe(node)) for node in recurrent])
    for node in nodes:
        if node.op_type == "DynamicQuantizeLinear":
            problem = "it finds a scale for each input as it runs, and the engine's scales are fixed"
            advice = "import the float graph that it came from, with --data or --inputs"
            raise Refusals([Refusal(describe(node), problem, advice)])
    refusals = [reason for node in nodes if (reason := _screen(node))]
    nodes = [_stand_in(node) if _screen(node) else node for node in nodes]
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    if len(inputs) != 1:
        advice = "give it one, with its parts joined along the channels"
        raise Refusals([Refusal("", f"the graph has {len(inputs)} inputs", advice), *refusals])
    if not outputs or not outputs.keys() <= {name for node in nodes for name in node.output}:
        raise BitvggError("the graph needs outputs that its nodes compute")

    # A new model, so that functions, sparse tensors and training graphs are left behind.
    second_trunc = any(node.op_type == "Trunc" and len(node.input) == 6 for node in nodes)
    model = helper.make_model(
        helper.make_graph(nodes, "graph", inputs, [], graph.initializer),
        opset_imports=[
            helper.make_opsetid("", onnx_opset(file)),
            helper.make_opsetid(QONNX_DOMAIN, 2 if second_trunc else 1),
        ],
    )
    try:
        onnx.checker.check_model(model)
    except (onnx.checker.ValidationError, ValueError) as error:
        invalid = Refusal("", f"the graph is not valid ONNX: {error}", "export it again")
        raise Refusals(refusals or [invalid]) from error
    whole = helper.make_graph(nodes, "whole", inputs, [])
    del model.graph.node[:]
    model.graph.node.extend(needed_nodes(whole, outputs))
    model.graph.output.extend(ValueInfoProto(name=name) for name in outputs)
    model.metadata_props.extend(file.metadata_props)
    return OnnxFile(model, whole, outputs, metadata, refusals, kernels)


def _parse(path: Path) -> ModelProto:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BitvggError(f"{path} passes the limit of 1 GiB for an ONNX file")
        if not path.is_file():
            raise BitvggError(f"{path} is not a file")
        model = ModelProto.FromString(path.read_bytes())
    except OSError as error:
        raise BitvggError(f"cannot read {path}: {error.strerror}") from error
    except DecodeError as error:
        raise BitvggError(f"{path} is not an ONNX file, or is truncated") from error
    if not model.graph.node:
        raise BitvggError(f"{path} holds no ONNX graph")
    return model


def _screen(node: NodeProto) -> Refusal | None:
    """Give the node today's domain, or say why qonnx must not see it."""
    if node.domain in QONNX_DOMAINS and node.op_type in QONNX_OPERATORS:
        node.domain = QONNX_DOMAIN
    elif node.domain in ONNX_DOMAINS and onnx.defs.has(str(node.op_type)):
        node.domain = ""
    elif node.domain in QONNX_DOMAINS:
        return rules.unknown_operation(describe(node))
    else:
        advice = "import the graph as it was exported, before another tool converted it"
        return Refusal(describe(node), f"its domain {node.domain!r} is neither ONNX nor QONNX", advice)
    if not has_plain_attributes(node):
        return Refusal(
            describe(node), "it holds a graph of its own", "export the network without loops or conditions"
        )
    return None


def _stand_in(node: NodeProto) -> NodeProto:
    return helper.make_node("Identity", node.input[:1], node.output[:1], str(node.name))
