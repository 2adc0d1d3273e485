"""Writes folders of networks with ONNX Runtime's results, for the tests and the benchmarks.

    export.py FOLDER whole-head FROM  MeshNet on a whole 256^3 head, from the folder FROM
    export.py FOLDER NAME...          each NAME is NETWORK-EXPORTER or NETWORK-VARIANT

NETWORK is one of networks.py or a classifier of torchvision. EXPORTER is "dynamo" or "torchscript".
VARIANT is one of variants.py, and needs the folder NETWORK-torchscript to have been written.
"""

import gzip
import json
import shutil
import sys
from pathlib import Path

import numpy as np
from recording import record_run


def whole_head(folder, source):
    """The input is prepared as the source's about.json says."""
    shutil.copyfile(source / "original.onnx", folder / "model.onnx")
    volume = np.frombuffer(gzip.open(source / "volume.nii.gz").read(), np.uint8)
    volume = volume[-181 * 217 * 181 :].reshape(181, 217, 181).transpose(1, 0, 2)[:, ::-1, ::-1]
    cube = np.zeros((1, 1, 256, 256, 256), np.float32)
    cube[0, 0, 19:236, 37:218, 37:218] = volume / volume.max()
    record_run(folder, cube)


def export(folder, name, exporter):
    import torch
    from networks import NETWORKS, classifier

    torch.manual_seed(0)
    network, shapes = NETWORKS[name]() if name in NETWORKS else classifier(name)
    # A classifier keeps its batch axis dynamic, for which the example must have a batch above 1.
    inputs = tuple(torch.randn(1 if name in NETWORKS else 2, *shape) for shape in shapes)
    options = {"dynamo": exporter == "dynamo", "verbose": False}
    if name in NETWORKS:
        options |= {"external_data": False, "opset_version": 21 if options["dynamo"] else 20}
    elif exporter == "dynamo":
        options["dynamic_shapes"] = [{0: "batch"}]
    else:
        options["dynamic_axes"] = {"input": {0: "batch"}}
    names = ["input", "second"][: len(inputs)]
    torch.onnx.export(network, inputs, folder / "model.onnx", input_names=names, **options)
    record_run(folder, *(x[:1].numpy() for x in inputs))


def convert(folder, name, variant):
    from variants import VARIANTS

    source = folder.with_name(f"{name}-torchscript")
    inputs = json.loads((source / "about.json").read_text())["inputs"]
    shapes = [(each["name"], each["shape"]) for each in inputs]
    VARIANTS[variant](source / "model.onnx", folder / "model.onnx", shapes)
    arrays = [np.load(source / each["file"]) for each in inputs]
    record_run(folder, *arrays, quantised=variant != "optimised")


def main(root, *names):
    def folder_for(name):
        Path(root, name).mkdir(parents=True, exist_ok=True)
        return Path(root, name)

    if names[0] == "whole-head":
        whole_head(folder_for(names[0]), Path(names[1]))
        return
    for name in names:
        network, kind = name.split("-")
        (export if kind in ("dynamo", "torchscript") else convert)(folder_for(name), network, kind)


if __name__ == "__main__":
    main(*sys.argv[1:])
