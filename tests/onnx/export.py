"""Writes folders of networks with recorded results, for the tests and the benchmark.

    export.py FOLDER node-tests       ONNX's own node tests, for the operators that convkit has
    export.py FOLDER whole-head FROM  MeshNet on a whole 256^3 head, from the folder FROM
    export.py FOLDER NAME-EXPORTER    torchvision's network NAME, by "dynamo" or "torchscript"

Each folder holds model.onnx, .npy files and about.json, which names the tensors.
"""

import gzip
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

OPERATOR_TABLES = Path(__file__).resolve().parents[2] / "engine/src/graph/operators"
TYPES = {1: "float32", 11: "float64", 10: "float16", 16: "bfloat16"}
TYPES |= {2: "uint8", 6: "int32", 7: "int64", 9: "bool"}
# Shrinking with align_corners, these divide by a fractional output size. convkit divides by the
# whole one, as ONNX Runtime and PyTorch do.
DIFFERENT = {f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("linear", "cubic")}
FIRST_OPSET = 7


def record(folder, inputs, outputs, **more):
    """Saves tensors by name. about.json goes last, and marks the folder as complete."""

    def save(kind, index, name, array):
        dtype = array.dtype.name
        stored = dtype if dtype in ("float32", "int64") else "float64"
        np.save(folder / f"{kind}_{index}.npy", array.astype(stored, order="C"))
        return {"name": name, "file": f"{kind}_{index}.npy", "dtype": dtype, "shape": array.shape}

    about = {
        f"{kind}s": [save(kind, index, *each) for index, each in enumerate(tensors.items())]
        for kind, tensors in (("input", inputs), ("output", outputs))
    }
    (folder / "about.json").write_text(json.dumps(about | more))


def record_run(folder, array):
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    inputs = {session.get_inputs()[0].name: array}
    names = [output.name for output in session.get_outputs()]
    record(folder, inputs, dict(zip(names, session.run(names, inputs))))


def node_tests(root):
    tables = "".join(path.read_text() for path in OPERATOR_TABLES.glob("*.cc"))
    operators = set(re.findall(r'^ +\{"(\w+)", "', tables, re.MULTILINE))
    operators -= {"Loop", "SequenceEmpty", "CastLike"}  # These serve PyTorch's as_strided.
    for test in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
        if "training" in test.name or "expanded" in test.name or test.name in DIFFERENT:
            continue
        model = onnx.load(test / "model.onnx")
        graph = model.graph
        if model.opset_import[0].version < FIRST_OPSET:
            continue
        types = {each.type.tensor_type.elem_type for each in [*graph.input, *graph.output]}
        if not (types <= TYPES.keys() and {node.op_type for node in graph.node} <= operators):
            continue

        def read(kind, infos):
            paths = (test / f"test_data_set_0/{kind}_{index}.pb" for index in range(len(infos)))
            arrays = (onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths)
            return {info.name: array for info, array in zip(infos, arrays)}

        folder = root / test.name
        folder.mkdir(exist_ok=True)
        shutil.copy(test / "model.onnx", folder)
        # The tolerances of ONNX's own runner.
        record(folder, read("input", graph.input), read("output", graph.output), rtol=1e-3, atol=1e-7)


def whole_head(folder, source):
    """The input is prepared as the source's about.json says."""
    shutil.copyfile(source / "original.onnx", folder / "model.onnx")
    volume = np.frombuffer(gzip.open(source / "volume.nii.gz").read(), np.uint8)
    volume = volume[-181 * 217 * 181 :].reshape(181, 217, 181).transpose(1, 0, 2)[:, ::-1, ::-1]
    cube = np.zeros((1, 1, 256, 256, 256), np.float32)
    cube[0, 0, 19:236, 37:218, 37:218] = volume / volume.max()
    record_run(folder, cube)


def torchvision_network(folder, name, exporter):
    import torch
    import torchvision

    torch.manual_seed(0)
    network = torchvision.models.get_model(name)
    shape = (3, 8, 112, 112) if name in torchvision.models.list_models(torchvision.models.video) else (3, 224, 224)
    # The weights are random, so real statistics and scales keep the layers from fading away.
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
                module.momentum = 1
                module.weight.uniform_(0.5, 1.5)
                module.bias.normal_(0, 0.2)
            if hasattr(module, "layer_scale"):
                module.layer_scale.uniform_(0.2, 0.6)
        x = torch.randn(2, *shape)
        network.train()(x)
    options = {"dynamic_axes": {"input": {0: "batch"}}, "dynamo": False}
    if exporter == "dynamo":
        options = {"dynamic_shapes": [{0: "batch"}], "dynamo": True, "verbose": False}
    torch.onnx.export(network.eval(), (x,), folder / "model.onnx", input_names=["input"], **options)
    record_run(folder, x[:1].numpy())


def main(root, what, source=None):
    folder = Path(root) if what == "node-tests" else Path(root, what)
    folder.mkdir(parents=True, exist_ok=True)
    if what == "node-tests":
        node_tests(folder)
    elif what == "whole-head":
        whole_head(folder, Path(source))
    else:
        torchvision_network(folder, *what.split("-"))


main(*sys.argv[1:])
