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


def recurrent():
    """Bidirectional layers on packed sequences: their results, gradients and exports."""
    torch.manual_seed(2)
    rnn = torch.nn.utils.rnn
    for kind in ("gru", "lstm"):
        layer = getattr(torch.nn, kind.upper())(5, 7, batch_first=True, bidirectional=True)
        given = {"x": torch.randn(3, 6, 5), "hidden": torch.randn(2, 3, 7)}
        given |= {"cell": torch.randn(2, 3, 7)} if kind == "lstm" else {}
        x, *first = (t.requires_grad_() for t in given.values())
        lengths = torch.tensor([4, 6, 1])
        packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        output, last = layer(packed, tuple(first) if kind == "lstm" else first[0])
        output = rnn.pad_packed_sequence(output, batch_first=True)[0]
        results = dict(zip(("output", "hidden", "cell"), (output, *(last if kind == "lstm" else [last]))))
        sum(y.exp().sum() for y in results.values()).backward()
        for name, p in layer.named_parameters():
            head, *words = name.replace("_l0", "").split("_")
            given[head + "".join(map(str.title, words))] = p
        grads = {name: t.grad for name, t in given.items()}
        for part, tensors in {"given": given, "results": results, "grads": grads}.items():
            save_file({name: t.detach().contiguous() for name, t in tensors.items()}, folder / f"{kind}-{part}.safetensors")
        torch.onnx.export(layer, (x,), folder / f"{kind}.onnx", dynamo=False, input_names=["x"])


def pixels():
    """A picture as torchvision shrinks it, and as `interpolate` and OpenCV's INTER_LINEAR do."""
    from torchvision.transforms import Resize

    x = load_file(folder / "picture.safetensors")["x"].permute(2, 0, 1)[None] / 255
    resized = {"smooth": Resize((23, 31))(x), "plain": torch.nn.functional.interpolate(x, (23, 31), mode="bilinear")}
    save_file({name: y.contiguous() for name, y in resized.items()}, folder / "resized.safetensors")


globals()[command]()
