"""PyTorch on steps of MobileNetV2 or a CRNN, in channels-last.

As a program, `pytorch_fine_tuning.py FOLDER VARIANT` writes the same network and batch for convkit.
The variant is `folded` or `batch-norm` for MobileNetV2, or one like `gru-100` or `lstm-800`.
"""

import sys
import time

import torch
import torchvision
from safetensors.torch import save_file
from torch import nn

SHAPE = (8, 3, 128, 128)
CLASSES = 1000


def mobilenet(folded):
    """With `folded`, batch norm is part of the convolutions, as exporters leave it by default."""
    torch.manual_seed(0)
    network = torchvision.models.mobilenet_v2(dropout=0)
    images, labels = torch.randn(SHAPE), torch.randint(CLASSES, SHAPE[:1])
    # The weights are random, so real statistics keep the layers from fading away.
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    with torch.no_grad():
        for norm in norms:
            norm.momentum = 1
            norm.weight.uniform_(0.5, 1.5)
            norm.bias.normal_(0, 0.2)
        network.train()(images)
    for norm in norms:
        norm.momentum = 0.1
    network.eval()
    blocks = [module for module in network.modules() if isinstance(module, nn.Sequential)]
    for block in blocks if folded else []:
        for i in range(1, len(block)):
            if isinstance(block[i], nn.BatchNorm2d):
                block[i - 1] = nn.utils.fuse_conv_bn_eval(block[i - 1], block[i])
                block[i] = nn.Identity()
    return network, images, labels


class Crnn(nn.Module):
    """A keyword spotter on 40 mel bands, which keeps each of their frames."""

    def __init__(self, kind):
        super().__init__()
        layers = [nn.Conv2d(1, 16, 3, (2, 1), 1), nn.ReLU(), nn.Conv2d(16, 32, 3, (2, 1), 1), nn.ReLU()]
        self.features = nn.Sequential(*layers)
        self.recurrent = getattr(nn, kind.upper())(32 * 10, 96, batch_first=True)
        self.classifier = nn.Linear(96, 12)

    def forward(self, bands):
        frames = self.features(bands).flatten(1, 2).transpose(1, 2)
        return self.classifier(self.recurrent(frames)[0].mean(1))


def network_and_batch(variant):
    if variant in ("folded", "batch-norm"):
        return mobilenet(variant == "folded")
    kind, frames = variant.split("-")
    torch.manual_seed(0)
    return Crnn(kind).eval(), torch.randn(16, 1, 40, int(frames)), torch.randint(12, (16,))


class FineTuning:
    def __init__(self, layer):
        self.network, images, self.labels = network_and_batch(layer["variant"])
        self.network.train().to(memory_format=torch.channels_last)
        self.images = images.contiguous(memory_format=torch.channels_last)
        self.names = layer["outputNames"]
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr=1e-6, fused=True)

    def time(self, calls):
        begin = time.perf_counter()
        for _ in range(calls):
            self.optimizer.zero_grad()
            self.loss = nn.functional.cross_entropy(self.network(self.images), self.labels)
            self.loss.backward()
            self.optimizer.step()
        return (time.perf_counter() - begin) * 1e3 / calls

    def check(self, indices):
        ms = self.time(1)
        results = [self.loss, *(self.network.get_parameter(name).grad for name in self.names[1:])]
        outputs = [
            {"finite": int(result.isfinite().sum()), "samples": result.flatten()[wanted].tolist()}
            for result, wanted in zip(results, indices)
        ]
        return {"ms": ms, "outputs": outputs}


def export(folder, variant):
    network, images, labels = network_and_batch(variant)
    names = {"input_names": ["images"], "output_names": ["logits"]}
    options = {"dynamo": False, "do_constant_folding": False}
    torch.onnx.export(network, (images,), f"{folder}/model.onnx", **names, **options)
    save_file({"images": images, "labels": labels}, f"{folder}/batch.safetensors")


if __name__ == "__main__":
    export(*sys.argv[1:])
