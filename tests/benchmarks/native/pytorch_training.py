"""PyTorch on training steps, in channels-last, over the digits that training.js has staged."""

import time

import torch
from safetensors.torch import load_file
from torch import nn


def block(inputs, outputs):
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True), nn.MaxPool2d(2)]


class Training:
    def __init__(self, layer):
        staged = load_file(f"{layer['folder']}/start.safetensors")
        self.features = nn.Sequential(*block(1, 16), *block(16, 32))
        self.features.to(memory_format=torch.channels_last)
        self.dense = nn.Linear(7 * 7 * 32, 10)
        self.weights = {
            "conv1": self.features[0].weight.data.permute(2, 3, 1, 0),
            "conv2": self.features[4].weight.data.permute(2, 3, 1, 0),
            "dense": self.dense.weight.data.T,
            "bias": self.dense.bias.data,
        }
        for name, weight in self.weights.items():
            weight.copy_(staged[name])
        self.names = layer["outputNames"]
        self.images = staged["images"].permute(0, 1, 4, 2, 3)
        self.labels = staged["labels"].long()
        parameters = [*self.features.parameters(), *self.dense.parameters()]
        self.optimizer = torch.optim.Adam(parameters, fused=True)
        self.step = 0

    def time(self, calls):
        begin = time.perf_counter()
        for _ in range(calls):
            self.optimizer.zero_grad()
            features = self.features(self.images[self.step]).permute(0, 2, 3, 1).flatten(1)
            self.loss = nn.functional.cross_entropy(self.dense(features), self.labels[self.step])
            self.loss.backward()
            self.optimizer.step()
            self.step = (self.step + 1) % len(self.labels)
        return (time.perf_counter() - begin) * 1e3 / calls

    def check(self, indices):
        ms = self.time(1)
        results = [(self.weights | {"loss": self.loss})[name].flatten() for name in self.names]
        outputs = [
            {"finite": int(flat.isfinite().sum()), "samples": flat[wanted].tolist()}
            for flat, wanted in zip(results, indices)
        ]
        return {"ms": ms, "outputs": outputs}
