"""Writes the sweep: a small and a large model of each operator that can carry real work.

    operators.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

sys.path.append(str(Path(__file__).parents[2] / "onnx"))
from recording import record_run

random = np.random.default_rng(0)


class Input:
    """An array that the model takes on each run. Any other array is a weight."""

    def __init__(self, array):
        self.array = array


def weight(*shape):
    return (random.standard_normal(shape) / np.prod(shape[1:]) ** 0.5).astype(np.float32)


def normal(*shape):
    return Input(random.standard_normal(shape, np.float32))


def uniform(low, high, *shape):
    return Input(random.uniform(low, high, shape).astype(np.float32))


def whole(limit, *shape):
    return Input(random.integers(0, limit, shape))


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def cases(n):
    """Gives each case's name, operator, inputs and attributes. `n` is the side of a picture."""
    image = normal(1, 32, n, n)
    positive = uniform(0.1, 0.9, 1, 32, n, n)
    rows = normal(4 * n, 384)
    volume = normal(1, 16, n // 4, n // 2, n // 2)
    channels = [weight(32)] * 2
    for op in "Relu LeakyRelu Elu Selu Celu Sigmoid HardSigmoid HardSwish Tanh Softplus Softsign Mish Gelu Erf Exp Sin Cos Tan Atan Sinh Abs Floor Round Sign".split():
        yield op, op, [image], {}
    for op in "Log Sqrt Reciprocal Asin Atanh".split():
        yield op, op, [positive], {}
    for op in "Add Mul Div Max Pow".split():
        yield op, op, [positive, uniform(0.5, 2, 1, 32, n, n)], {}
    for power in (2, 3, 0.5, 0.3):
        yield f"Pow_{power}", "Pow", [positive, floats(power)], {}
    yield "Mod", "Mod", [image, floats(0.7)], {"fmod": 1}
    yield "Mul_channels", "Mul", [image, normal(1, 32, 1, 1)], {}
    yield "Sum", "Sum", [image, positive, normal(1, 32, n, n)], {}
    yield "PRelu", "PRelu", [image, weight(32, 1, 1)], {}
    yield "Clip", "Clip", [image, np.float32(0), np.float32(1)], {}
    yield "Cast", "Cast", [whole(1000, 1, 32, n, n)], {"to": 1}
    yield "Add_int64", "Add", [whole(1000, 1, 32, n, n), whole(1000, 1, 32, n, n)], {}
    for name, axes in {"all": [0, 1, 2, 3], "channels": [1], "pixels": [2, 3], "last": [3], "outer_and_inner": [0, 2, 3]}.items():
        for op in ("ReduceMean", "ReduceMax"):
            yield f"{op}_{name}", op, [normal(4, 32, n // 2, n // 2), ints(*axes)], {}
    for op in "ReduceSum ReduceL2 ReduceLogSumExp".split():
        yield op, op, [rows, ints(1)], {}
    yield "ReduceProd", "ReduceProd", [uniform(0.9, 1.1, 4 * n, 384), ints(1)], {}
    for name, x in {"channels": image, "last": rows}.items():
        for op in ("Softmax", "LogSoftmax", "ArgMax"):
            yield f"{op}_{name}", op, [x], {"axis": 1}
        yield f"CumSum_{name}", "CumSum", [x, np.int64(1)], {}
    yield "TopK_many_rows", "TopK", [normal(16 * n, 80), ints(3)], {}
    yield "TopK_one_row", "TopK", [normal(1, 8 * n * n), ints(100)], {}
    yield "LayerNormalization", "LayerNormalization", [rows, weight(384), weight(384)], {}
    yield "BatchNormalization", "BatchNormalization", [image, *channels, weight(32), np.ones(32, np.float32)], {}
    yield "InstanceNormalization", "InstanceNormalization", [image, *channels], {}
    yield "GroupNormalization", "GroupNormalization", [image, *channels], {"num_groups": 8}
    yield "LpNormalization", "LpNormalization", [rows], {}
    yield "LRN", "LRN", [image], {"size": 5}
    yield "MatMul_weight", "MatMul", [rows, weight(384, 384)], {}
    yield "MatMul_inputs", "MatMul", [normal(6, n, 64), normal(6, 64, n)], {}
    yield "MatMul_row", "MatMul", [normal(1, 8 * n), weight(8 * n, 1000)], {}
    yield "MatMul_vector", "MatMul", [normal(8 * n, 1024), normal(1024, 1)], {}
    yield "MatMul_weight_vector", "MatMul", [weight(8 * n, 1024), normal(1024, 1)], {}
    yield "Gemm_transposed", "Gemm", [rows, normal(96, 384)], {"transB": 1}
    yield "Einsum", "Einsum", [normal(4, n, 64), normal(4, n, 64)], {"equation": "bik,bjk->bij"}
    yield "Conv_grey", "Conv", [normal(1, 1, 4 * n, 4 * n), weight(16, 1, 5, 5)], {"pads": [2] * 4}
    yield "Conv_to_one", "Conv", [image, weight(1, 32, 3, 3)], {"pads": [1] * 4}
    yield "Conv_depthwise_strided", "Conv", [image, weight(32, 1, 3, 3)], {"group": 32, "strides": [2, 2], "pads": [1] * 4}
    yield "Conv_multiplier", "Conv", [image, weight(64, 1, 3, 3)], {"group": 32, "pads": [1] * 4}
    yield "Conv_deep", "Conv", [normal(1, 4 * n, 7, 7), weight(4 * n, 4 * n, 3, 3)], {"pads": [1] * 4}
    yield "ConvTranspose", "ConvTranspose", [image, weight(32, 16, 4, 4)], {"strides": [2, 2], "pads": [1] * 4}
    yield "ConvTranspose_to_one", "ConvTranspose", [image, weight(32, 1, 4, 4)], {"strides": [2, 2], "pads": [1] * 4}
    yield "ConvTranspose_vocoder", "ConvTranspose", [normal(1, 32, n * n // 2), weight(32, 1, 16)], {"strides": [8], "pads": [4, 4]}
    yield "ConvTranspose_istft", "ConvTranspose", [normal(1, 514, 2 * n), weight(514, 1, 512)], {"strides": [256]}
    for op in ("MaxPool", "AveragePool"):
        yield op, op, [image], {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
        yield f"{op}_3d", op, [volume], {"kernel_shape": [2] * 3, "strides": [2] * 3}
    yield "LpPool", "LpPool", [image], {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield "GlobalAveragePool", "GlobalAveragePool", [image], {}
    for mode in ("nearest", "linear", "cubic"):
        yield f"Resize_{mode}", "Resize", [image, None, floats(1, 1, 2, 2)], {"mode": mode}
    yield "GridSample", "GridSample", [image, uniform(-1, 1, 1, n, n, 2)], {}
    corners = np.sort(random.uniform(0, n, (n // 2, 2, 2)), 1).reshape(-1, 4).astype(np.float32)
    yield "RoiAlign", "RoiAlign", [image, Input(corners), np.zeros(n // 2, np.int64)], {"output_height": 7, "output_width": 7, "sampling_ratio": 2}
    boxes = np.sort(random.uniform(0, 640, (1, 16 * n, 2, 2)), 2).reshape(1, -1, 4).astype(np.float32)
    yield "NonMaxSuppression", "NonMaxSuppression", [Input(boxes), uniform(0, 1, 1, 4, 16 * n), ints(100), floats(0.5), floats(0.3)], {}
    yield "Transpose_to_last", "Transpose", [image], {"perm": [0, 2, 3, 1]}
    yield "Transpose_heads", "Transpose", [normal(1, 4 * n, 6, 64)], {"perm": [0, 2, 1, 3]}
    yield "DepthToSpace", "DepthToSpace", [image], {"blocksize": 2, "mode": "CRD"}
    yield "SpaceToDepth", "SpaceToDepth", [image], {"blocksize": 2}
    yield "Concat", "Concat", [image, positive], {"axis": 1}
    yield "Slice_strided", "Slice", [image, ints(0, 0), ints(n, n), ints(2, 3), ints(2, 2)], {}
    for mode in ("constant", "reflect"):
        yield f"Pad_{mode}", "Pad", [image, ints(0, 0, 2, 2, 0, 0, 2, 2)], {"mode": mode}
    yield "Tile", "Tile", [image, ints(1, 1, 2, 2)], {}
    yield "Expand", "Expand", [normal(1, 32, 1, 1), ints(1, 32, n, n)], {}
    yield "Trilu", "Trilu", [rows], {}
    yield "Gather_rows", "Gather", [weight(1000, 384), whole(1000, 4 * n)], {}
    yield "Gather_last", "Gather", [rows, whole(384, 128)], {"axis": 1}
    yield "GatherElements", "GatherElements", [rows, whole(384, 4 * n, 128)], {"axis": 1}
    yield "GatherND", "GatherND", [normal(n, n, 32), whole(n, n * n // 4, 2)], {}
    yield "ScatterElements", "ScatterElements", [rows, whole(384, 4 * n, 128), normal(4 * n, 128)], {"axis": 1, "reduction": "add"}
    yield "ScatterND", "ScatterND", [rows, Input(random.permutation(4 * n)[:n, None]), normal(n, 384)], {}
    yield "NonZero", "NonZero", [whole(2, 4 * n, 384)], {}
    yield "OneHot", "OneHot", [whole(100, 16 * n), ints(100), floats(0, 1)], {}
    yield "Unique", "Unique", [whole(1000, n * n)], {}
    for op, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        yield op, op, [normal(2 * n, 1, 64), weight(1, gates * 128, 64), weight(1, gates * 128, 128) * 8], {"hidden_size": 128}
    yield "DFT", "DFT", [normal(n, 512, 1)], {"onesided": 1}
    yield "STFT", "STFT", [normal(1, 256 * n, 1), np.int64(160), np.hanning(512).astype(np.float32)], {"onesided": 1}


def write(folder, op, operands, attributes):
    names = ["" if each is None else f"x{i}" for i, each in enumerate(operands)]
    given = {name: each.array for name, each in zip(names, operands) if isinstance(each, Input)}
    weights = [
        numpy_helper.from_array(np.asarray(each), name)
        for name, each in zip(names, operands)
        if name and name not in given
    ]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in given.items()
    ]
    results = ["y", "indices"] if op == "TopK" else ["y"]
    node = helper.make_node(op, names, results, **attributes)
    graph = helper.make_graph([node], op, inputs, [onnx.ValueInfoProto(name=name) for name in results], weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.shape_inference.infer_shapes(model), folder / "model.onnx")
    record_run(folder, *given.values())


for size, side in (("small", 24), ("large", 128)):
    for name, *case in cases(side):
        write(Path(sys.argv[1], f"{name}-{size}"), *case)
