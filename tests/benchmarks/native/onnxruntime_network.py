"""ONNX Runtime on a whole network that networks.js has staged. It serves lib/hosts.js."""

import time

import numpy as np
import onnxruntime
from host import serve

options = onnxruntime.SessionOptions()
options.log_severity_level = 3


class Network:
    """Inputs and outputs are bound beforehand, which keeps Python's share out of the timing."""

    def __init__(self, layer):
        self.session = onnxruntime.InferenceSession(f"{layer['folder']}/model.onnx", options)
        self.binding = self.session.io_binding()
        self.inputs = {
            each["name"]: np.fromfile(f"{layer['folder']}/input_{i}.bin", each["dtype"]).reshape(each["shape"])
            for i, each in enumerate(layer["inputs"])
        }
        for name, array in self.inputs.items():
            self.binding.bind_cpu_input(name, array)
        for name in layer["outputNames"]:
            self.binding.bind_output(name)

    def time(self, calls):
        begin = time.perf_counter()
        for _ in range(calls):
            self.session.run_with_iobinding(self.binding)
        return (time.perf_counter() - begin) * 1e3 / calls

    def check(self, indices):
        ms = self.time(1)
        outputs = [
            {"finite": int(np.isfinite(array).sum()), "samples": array.ravel()[wanted].tolist()}
            for array, wanted in zip(self.binding.copy_outputs_to_cpu(), indices)
        ]
        return {"ms": ms, "outputs": outputs}


def start(threads):
    options.intra_op_num_threads = threads
    return onnxruntime.__version__


serve(start, lambda layer, _layout: Network(layer))
