"""`node_tests.py FOLDER` writes ONNX's own tests for the operators in operators.txt.

It needs only the `onnx` package. A test is left out only if its opset is below 7, or it uses another
operator or a type that convkit does not have. known-failures.json lists those that do not pass.
"""

import sys
from pathlib import Path

import onnx
from onnx import TensorProto, helper, numpy_helper
from recording import record

OPERATORS = set(Path(__file__).with_name("operators.txt").read_text().split())
TYPES = {
    TensorProto.DataType.Value(name)
    for name in "FLOAT DOUBLE FLOAT16 BFLOAT16 UINT8 INT8 UINT16 INT16 INT32 INT64 BOOL".split()
}
WEIGHT_TYPES = {TensorProto.INT4, TensorProto.UINT4}
FIRST_OPSET = 7


def operators_in(graph):
    for node in graph.node:
        yield node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


def element_type(info):
    """That of a tensor or of a sequence's tensors, and 0 for any other kind of value."""
    kind = info.type.sequence_type.elem_type if is_sequence(info) else info.type
    return kind.tensor_type.elem_type


def is_sequence(info):
    return info.type.HasField("sequence_type")


def is_supported(model):
    graph = model.graph
    operators = set(operators_in(graph))
    input_types = TYPES | WEIGHT_TYPES if operators == {"DequantizeLinear"} else TYPES
    return (
        operators <= OPERATORS
        and model.opset_import[0].version >= FIRST_OPSET
        and all(element_type(each) in input_types for each in graph.input)
        and all(element_type(each) in TYPES for each in graph.output)
    )


def read_values(test, kind, infos):
    """Yields each declared value with its tensor, or with its list of tensors."""
    for index, info in enumerate(list(infos)):
        proto = onnx.SequenceProto() if is_sequence(info) else TensorProto()
        proto.ParseFromString((test / f"test_data_set_0/{kind}_{index}.pb").read_bytes())
        yield info, list(proto.tensor_values) if is_sequence(info) else proto


def declare(infos, arrays, name, tensor):
    infos.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
    arrays[name] = numpy_helper.to_array(tensor)


def take_inputs(test, graph):
    """Only tensors enter a model: a sequence is built inside it, and 4-bit data becomes a weight."""
    arrays = {}
    weights = {each.name for each in graph.initializer}
    fed = [info for info in graph.input if info.name not in weights]
    for info, value in read_values(test, "input", fed):
        if is_sequence(info):
            names = [f"{info.name}_{index}" for index in range(len(value))]
            for name, tensor in zip(names, value):
                declare(graph.input, arrays, name, tensor)
            empty = helper.make_node("SequenceEmpty", [], [info.name], dtype=element_type(info))
            full = helper.make_node("SequenceConstruct", names, [info.name])
            graph.node.insert(0, full if names else empty)
            graph.input.remove(info)
        elif value.data_type in WEIGHT_TYPES:
            value.name = info.name
            graph.initializer.append(value)
            graph.input.remove(info)
        else:
            arrays[info.name] = numpy_helper.to_array(value)
    return arrays


def take_outputs(test, graph):
    """Only tensors leave a model, so each element of a sequence becomes an output."""
    arrays = {}
    for info, value in read_values(test, "output", graph.output):
        if not is_sequence(info):
            arrays[info.name] = numpy_helper.to_array(value)
            continue
        for index, tensor in enumerate(value):
            name = f"{info.name}_{index}"
            position = helper.make_tensor(f"{name}_position", TensorProto.INT64, [], [index])
            graph.initializer.append(position)
            graph.node.append(helper.make_node("SequenceAt", [info.name, position.name], [name]))
            declare(graph.output, arrays, name, tensor)
        graph.output.remove(info)
    return arrays


def main(root):
    data = Path(onnx.__file__).parent / "backend/test/data"
    for test in sorted([*data.glob("node/*"), *data.glob("simple/*")]):
        # These repeat a test with the operator replaced by its definition in other operators.
        if "expanded" in test.name:
            continue
        model = onnx.load(test / "model.onnx")
        if not is_supported(model):
            continue
        inputs, outputs = take_inputs(test, model.graph), take_outputs(test, model.graph)
        folder = Path(root, test.name)
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(model, folder / "model.onnx")
        # The tolerances of ONNX's own runner.
        record(folder, inputs, outputs, rtol=1e-3, atol=1e-7)


main(*sys.argv[1:])
