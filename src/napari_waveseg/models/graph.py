"""Refusing an ONNX graph that could do more than arithmetic on its input."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from napari_waveseg.slides.limits import BadFileError

# The few fields of onnx.proto that matter here, since the onnx package is optional and slow to import.
# All are read as repeated, so that a field given twice hides nothing.
_MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    "Model": {"graph": (7, "Graph"), "functions": (25, "bytes")},
    "Graph": {"node": (1, "Node"), "initializer": (5, "Tensor"), "sparse_initializer": (15, "bytes")},
    "Node": {"op_type": (4, "bytes"), "attribute": (5, "Attribute"), "domain": (7, "bytes")},
    "Attribute": {"t": (5, "Tensor"), "g": (6, "Graph"), "tensors": (10, "Tensor"), "sparse": (22, "bytes")},
    "Tensor": {"external_data": (13, "bytes")},
}
_8_BIT = (b"QLinear", b"QGemm")  # of ONNX Runtime's other operators, some load libraries
_LOOPS = (b"Loop", b"Scan", b"SequenceMap")
_RUNTIME_OWN_FORMAT = b"ORTM"
MOST_NODES = 100_000


def check_graph(graph: bytes) -> None:
    try:
        model = _model_type().FromString(graph)
    except DecodeError as error:
        raise BadFileError("its network is damaged") from error
    if not model.graph or graph[4:8] == _RUNTIME_OWN_FORMAT:
        raise BadFileError("its network is not in ONNX's format")
    if model.functions:
        raise BadFileError("its network defines operators of its own")
    pending, nodes = list(model.graph), 0
    while pending:
        part = pending.pop()
        if (nodes := nodes + len(part.node)) > MOST_NODES:
            raise BadFileError(f"its network has more than {MOST_NODES:,} steps")
        attributes = [attribute for node in part.node for attribute in node.attribute]
        _check_operators(part)
        _check_tensors(part, attributes)
        pending += [branch for attribute in attributes for branch in attribute.g]


def _check_operators(graph: Any) -> None:
    for node in graph.node:
        is_8_bit = bool(node.op_type) and all(operator.startswith(_8_BIT) for operator in node.op_type)
        if not set(node.domain) <= {b"", b"ai.onnx", b"com.microsoft" if is_8_bit else b""}:
            raise BadFileError("its network uses operators that are not part of standard ONNX")
        if any(operator in _LOOPS for operator in node.op_type):
            raise BadFileError("its network has a loop, which need never end")


def _check_tensors(graph: Any, attributes: list[Any]) -> None:
    tensors = [*graph.initializer, *(tensor for each in attributes for tensor in (*each.t, *each.tensors))]
    if any(tensor.external_data for tensor in tensors):
        raise BadFileError("its network would read other files")
    if graph.sparse_initializer or any(attribute.sparse for attribute in attributes):
        raise BadFileError("its network has sparse weights, which may unpack to any size")


@cache
def _model_type() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="graph.proto")
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            of_type = {"type": field.TYPE_BYTES} if kind == "bytes" else {"type_name": f".{kind}"}
            described.field.add(name=name, number=number, label=field.LABEL_REPEATED, **of_type)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
