"""Writes the folder of a network with recorded results: model.onnx, .npy files and about.json."""

import json

import numpy as np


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


def open_session(folder):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # The optimiser would swap in 8-bit products, which saturate on processors that lack VNNI.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if folder.name.endswith("dynamic_matmul"):
        # These have such products already. The optimiser can turn their weights to uint8 instead.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


def record_run(folder, *arrays, quantised=False):
    """Records ONNX Runtime's results for the model in `folder`."""
    session = open_session(folder)
    inputs = {each.name: array for each, array in zip(session.get_inputs(), arrays, strict=True)}
    names = [output.name for output in session.get_outputs()]
    outputs = session.run(names, inputs)
    more = {"tolerance": {"rms": 3 * sensitivity(session, inputs, outputs)}} if quantised else {}
    record(folder, inputs, dict(zip(names, outputs)), **more)


def sensitivity(session, inputs, outputs):
    """How far ONNX Runtime's own results move, in relative RMS, when the input changes by 3e-4.

    In a quantised network one rounding that falls the other way spreads to the later layers, so no
    two engines agree more closely than that.
    """
    random = np.random.default_rng(0)
    moves = []
    for _ in range(4):
        nudged = {
            name: (x * random.normal(1, 3e-4, x.shape)).astype(x.dtype) for name, x in inputs.items()
        }
        pairs = zip(session.run(None, nudged), outputs)
        moves += [np.linalg.norm(moved - y) / np.linalg.norm(y) for moved, y in pairs]
    return float(max(moves))
