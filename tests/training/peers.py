"""The Python side of python.test.js: `peers.py COMMAND FOLDER`."""

import sys
from pathlib import Path

import onnx
import onnxruntime
import torch
from safetensors.torch import load_file, save_file

command, folder = sys.argv[1], Path(sys.argv[2])


def reverse():
    """Reads convkit's tensors, and writes each with its elements reversed."""
    tensors = load_file(folder / "ours.safetensors")
    flipped = {name: t.flatten().flip(0).reshape(t.shape) for name, t in tensors.items()}
    save_file(flipped, folder / "theirs.safetensors", metadata={"format": "pt"})


def export():
    """A ResNet with batch norm, from each of PyTorch's exporters, and its figures in training."""
    from torchvision.models.resnet import BasicBlock

    torch.manual_seed(1)
    nn = torch.nn
    layers = [nn.Conv2d(3, 8, 3), BasicBlock(8, 8), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    network = nn.Sequential(*layers, nn.Linear(8, 4)).eval()
    x = torch.randn(4, 3, 9, 9)
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(network, (x,), folder / "torchscript.onnx", dynamo=False, do_constant_folding=False, **names)
    torch.onnx.export(network, (x,), folder / "dynamo.onnx", dynamo=True, optimize=False, verbose=False, **names)
    network.train()(x).square().mean().backward()
    figures = {f"grad.{name}": p.grad for name, p in network.named_parameters()}
    figures |= {name: b for name, b in network.named_buffers() if b.is_floating_point()}
    save_file(figures | {"x": x}, folder / "figures.safetensors")


def run():
    """Checks and runs a saved model."""
    onnx.checker.check_model(folder / "saved.onnx")
    session = onnxruntime.InferenceSession(folder / "saved.onnx")
    inputs = {name: t.numpy() for name, t in load_file(folder / "inputs.safetensors").items()}
    outputs = zip(session.get_outputs(), session.run(None, inputs))
    save_file({info.name: torch.from_numpy(y) for info, y in outputs}, folder / "outputs.safetensors")


{"reverse": reverse, "export": export, "run": run}[command]()
