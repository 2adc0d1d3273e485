"""PyTorch as the contender for gradients and training. It serves the requests of lib/hosts.js."""

import math
import time

import numpy as np
import torch
from host import serve
from pytorch_fine_tuning import FineTuning
from pytorch_training import Training

INPUT, WEIGHT, GRADIENT = 1, 2, 4
aten = torch.ops.aten


def values(shape, seed):
    """The data of lib/layers.js."""
    bits = np.arange(math.prod(shape), dtype=np.uint32) + np.uint32(seed * 0x9E3779B9 % 2**32)
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    numbers = ((bits ^ (bits >> 16)) >> 8).astype(np.float32) / 2**23 - 1
    return torch.from_numpy(numbers).reshape(shape)


class Gradients:
    """One call of the operator that autograd would call, with nothing around it.

    PyTorch pads both ends alike, and a stride then leaves the last element of padding unread.
    'same' has its odd element at the end, so such axes are mirrored before and after the timing.
    A 1D layer runs as a 2D one, as it does inside PyTorch, so that it has both memory formats.
    """

    def __init__(self, layer, layout):
        self.lift = [1] * (len(layer["kernel"]) == 1)
        kernel = self.lift + layer["kernel"]
        rank = len(kernel)
        before, after = ([0] * len(self.lift) + layer[end] for end in ("before", "after"))
        stride, dilation = (
            self.lift + [layer[name]] * len(layer["kernel"]) for name in ("stride", "dilation")
        )
        self.mirrored = [2 + axis for axis in range(rank) if after[axis] > before[axis]]
        padding = list(map(max, before, after))
        self.format = torch.contiguous_format
        if layout == "channelsLast":
            self.format = torch.channels_last if rank == 2 else torch.channels_last_3d

        x, gradient = (
            self.place(values(shape[:1] + self.lift + shape[1:], seed).movedim(-1, 1))
            for shape, seed in ((layer["input"], INPUT), (layer["output"], GRADIENT))
        )
        if layer["op"] == "maxPool":
            # The forward pass has saved the place of each maximum, as it does in training.
            window = (kernel, stride, padding, dilation, False)
            _, places = getattr(aten, f"max_pool{rank}d_with_indices")(x, *window)
            backward = getattr(aten, f"max_pool{rank}d_with_indices_backward").default
            self.call = lambda: [backward(gradient, x, *window, places)]
        elif layer["op"] == "avgPool":
            backward = getattr(aten, f"avg_pool{rank}d_backward").default
            self.call = lambda: [backward(gradient, x, kernel, stride, padding, False, False, None)]
        else:
            weight = self.place(values(self.lift + layer["weight"], WEIGHT).movedim((-1, -2), (0, 1)))
            transposed = layer["op"] == "convTranspose"
            extra = [abs(b - a) * transposed for b, a in zip(before, after)]
            rest = (stride, padding, dilation, transposed, extra, layer["groups"], [True, True, False])
            backward = aten.convolution_backward.default
            self.call = lambda: backward(gradient, x, weight, None, *rest)[:2]

    def place(self, tensor):
        return tensor.flip(self.mirrored).clone(memory_format=self.format)

    def time(self, calls):
        begin = time.perf_counter()
        for _ in range(calls):
            self.call()
        return (time.perf_counter() - begin) * 1e3 / calls

    def check(self, indices):
        begin = time.perf_counter()
        results = self.call()
        ms = (time.perf_counter() - begin) * 1e3
        outputs = []
        for result, wanted, move in zip(results, indices, [(1, -1), ((0, 1), (-1, -2))]):
            flat = result.flip(self.mirrored).movedim(*move).flatten()
            samples = flat[wanted].nan_to_num().tolist()
            outputs.append({"finite": int(flat.isfinite().sum()), "samples": samples})
        return {"ms": ms, "outputs": outputs}


def start(threads):
    torch.set_num_threads(threads)
    return torch.__version__


def prepare(layer, layout):
    if "variant" in layer:
        return FineTuning(layer)
    return Training(layer) if "steps" in layer else Gradients(layer, layout)


# torchvision imports any module of this name that it finds.
if __name__ == "__main__":
    serve(start, prepare)
