"""Writes tests/cases/training.safetensors: PyTorch's figures in float64, in PyTorch's layouts.

For each network it holds `x`, `target`, the first `loss`, and for each weight NAME its `start.NAME`,
its first `grad.NAME` and its `end.NAME` after 20 steps. The learning rate halves after 10.
"""

import sys

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)
torch.manual_seed(1)


def residual(p, x, target):
    def layer(x, n, **options):
        y = F.conv2d(x, p[f"conv{n}"], padding=1, **options)
        return F.batch_norm(y, p[f"mean{n}"], p[f"variance{n}"], p[f"scale{n}"], p[f"shift{n}"], True)

    x = F.max_pool2d(F.relu(layer(x, 1)), 3, 2, 1)
    y = layer(F.relu(layer(x, 2, stride=2)), 3, groups=2)
    x = F.relu(y + F.conv2d(x, p["shortcut"], stride=2))
    return F.cross_entropy(x.mean((2, 3)) @ p["dense"] + p["bias"], target)


def unet(p, x, target):
    skip = F.relu(F.conv3d(x, p["down"], p["down_bias"], padding=1))
    x = F.conv3d(F.max_pool3d(skip, 2), p["middle"], padding=1)
    x = F.silu(F.group_norm(x, 2, p["scale"], p["shift"]))
    x = F.conv_transpose3d(x, p["up"], p["up_bias"], stride=2, padding=1, output_padding=1)
    logits = F.conv3d(torch.cat([F.leaky_relu(x), skip], 1), p["head"])
    return F.binary_cross_entropy_with_logits(logits, target)


def causal(p, x, target):
    x = F.conv1d(x, p["stem"])
    for dilation in (1, 2, 4):
        past = F.pad(x, (2 * dilation, 0))
        y = F.conv1d(past, p[f"conv{dilation}"], p[f"bias{dilation}"], dilation=dilation)
        x = x + torch.tanh(y[:, :3]) * torch.sigmoid(y[:, 3:])
    return F.mse_loss(F.conv1d(F.gelu(x), p["head"]), target)


def weights(**shapes):
    return {name: (torch.randn(shape) * 0.3).requires_grad_() for name, shape in shapes.items()}


def train(network, p, x, target, optimizer):
    optimizer = optimizer([tensor for tensor in p.values() if tensor.requires_grad])
    figures = {"x": x, "target": target}
    figures |= {f"start.{name}": tensor.detach().clone() for name, tensor in p.items()}
    for step in range(20):
        optimizer.zero_grad()
        loss = network(p, x, target)
        loss.backward()
        if step == 0:
            figures["loss"] = loss
            figures |= {f"grad.{name}": t.grad.clone() for name, t in p.items() if t.requires_grad}
        if step == 10:
            optimizer.param_groups[0]["lr"] /= 2
        optimizer.step()
    figures |= {f"end.{name}": tensor for name, tensor in p.items()}
    return {f"{network.__name__}/{name}": t.detach().contiguous() for name, t in figures.items()}


def networks():
    p = weights(conv1=(3, 2, 3, 3), conv2=(4, 3, 3, 3), conv3=(4, 2, 3, 3), shortcut=(4, 3, 1, 1))
    p |= weights(dense=(4, 5), bias=5)
    for n, channels in ((1, 3), (2, 4), (3, 4)):
        p |= weights(**{f"scale{n}": channels, f"shift{n}": channels})
        p |= {f"mean{n}": torch.zeros(channels), f"variance{n}": torch.ones(channels)}
    x, target = torch.randn(3, 2, 7, 8), torch.tensor([4, 0, 2])
    sgd = lambda p: torch.optim.SGD(p, lr=0.05, momentum=0.9, weight_decay=0.01)
    figures = train(residual, p, x, target, sgd)

    p = weights(down=(2, 1, 3, 3, 3), down_bias=2, middle=(4, 2, 3, 3, 3), scale=4, shift=4)
    p |= weights(up=(4, 1, 3, 3, 3), up_bias=1, head=(1, 3, 1, 1, 1))
    x, target = torch.randn(2, 1, 4, 4, 6), torch.rand(2, 1, 4, 4, 6).round()
    figures |= train(unet, p, x, target, lambda p: torch.optim.AdamW(p, lr=0.01, weight_decay=0.1))

    p = weights(stem=(3, 2, 1), head=(1, 3, 1))
    for dilation in (1, 2, 4):
        p |= weights(**{f"conv{dilation}": (6, 3, 3), f"bias{dilation}": 6})
    x, target = torch.randn(2, 2, 19), torch.randn(2, 1, 19)
    nesterov = lambda p: torch.optim.SGD(p, lr=0.05, momentum=0.8, nesterov=True)
    return figures | train(causal, p, x, target, nesterov)


save_file(networks(), sys.argv[1], metadata={"torch": str(torch.__version__)})
