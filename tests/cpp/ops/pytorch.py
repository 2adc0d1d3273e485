"""Writes pytorch.txt: PyTorch's figures for the calls that calls.cc makes under the same names.

    python tests/cpp/ops/pytorch.py > tests/cpp/ops/pytorch.txt

A line has the name, the inputs' lower bound, their count, each one's rank and sizes, the result's
rank and sizes, and then the dot product with a fixed tensor of the result and of each gradient.
"""

import math

import torch
import torch.nn.functional as F


def filled(shape, seed, low):
    steps = (torch.arange(math.prod(shape), dtype=torch.float64) * 389 + seed * 101 + 7) % 1009
    return (low + (4 - low) * (steps + 0.25) / 1009).reshape(shape)


def case(name, function, *shapes, low=-4):
    inputs = [filled(shape, i, low).requires_grad_() for i, shape in enumerate(shapes)]
    result = function(*inputs)
    dots = [(result * filled(result.shape, 9, -4)).sum()]
    dots += [(g * filled(g.shape, 8, -4)).sum() for g in torch.autograd.grad(dots[0], inputs)]
    sizes = [n for shape in (*shapes, result.shape) for n in (len(shape), *shape)]
    print(name, low, len(shapes), *sizes, *(f"{dot.item():.14g}" for dot in dots))


def last(function):
    """The same call on a tensor whose channels come last."""
    return lambda x, *rest: function(x.movedim(-1, 1), *rest).movedim(1, -1)


def running(x, mean, variance):
    mean, variance = mean.detach().clone(), variance.detach().clone()
    return F.batch_norm(x, mean, variance, training=True) * mean + variance


M, IMAGE, FIRST = [5, 7], [2, 4, 5, 6], [2, 6, 4, 5]
for name in ["add", "sub", "mul", "minimum", "maximum"]:
    case(name, getattr(torch, name), [2, 1, 7], [5, 1])
case("div", torch.div, [2, 1, 7], [5, 1], low=1)
case("pow", torch.pow, [2, 1, 7], [5, 1], low=1)
case("numbers", lambda x: (1 - x) ** 3 / 4 + 2**x + x**2, M)
case("shared_input", lambda x: x * x + torch.maximum(x, x), M)
for name in ["abs", "exp", "relu", "sigmoid", "tanh"]:
    case(name, getattr(torch, name), M)
for name in ["log", "sqrt"]:
    case(name, getattr(torch, name), M, low=1)
for name in ["leaky_relu", "elu", "gelu", "silu", "hardswish", "mish", "softplus", "selu"]:
    case(name, getattr(F, name), M)
# Not F.hardsigmoid, whose gradient has a float32 constant.
case("hardsigmoid", lambda x: F.relu6(x + 3) / 6, M)
case("gelu_tanh", lambda x: F.gelu(x, approximate="tanh"), M)
case("clamp", lambda x: x.clamp(-1, 2), M)
case("erf", torch.erf, M)
case("reciprocal", lambda x: -1 / x, M, low=1)
case("prelu", F.prelu, M, [7])
case("where", lambda a, b: torch.where(a > 0, a, b), M, [7])
case("clamp_tensors", lambda x, a, b: x.clamp(a - 4, b), M, [7], [7], low=1)
for name in ["neg", "sign", "round", "floor", "ceil", "sin", "cos", "atan", "sinh", "cosh", "asinh"]:
    case(name, getattr(torch, name), M)
for name in ["tan", "asin", "acos", "atanh"]:
    case(name, lambda x: getattr(torch, name)(x / 8), M)
case("acosh", torch.acosh, M, low=2)
case("softsign", F.softsign, M)
case("remainder", lambda a, b: torch.remainder(a * -4, b), M, [7], low=1)
case("fmod", lambda a, b: torch.fmod(a * -4, b), M, [7], low=1)
case("lerp", torch.lerp, M, [7], [5, 1])
case("softshrink", F.softshrink, M)

for name, shapes in {
    "matrices": (M, [7, 3]),
    "batched": ([2, 1, 5, 7], [3, 7, 2]),
    "rows": ([2, 5, 7], [7, 3]),
    "vector_left": ([7], [2, 7, 3]),
    "vector_right": ([2, 5, 7], [7]),
    "vectors": ([7], [7]),
}.items():
    case(f"matmul_{name}", torch.matmul, *shapes)

case("sum", torch.sum, IMAGE)
case("sum_axes", lambda x: x.sum((0, -2)), IMAGE)
case("mean", lambda x: x.mean((1, 2), keepdim=True), IMAGE)
case("max", lambda x: x.amax(1), IMAGE)
case("max_ties", lambda x: x.clamp(max=1).amax(-1) + torch.cat([x, x], -1).amax(-1), IMAGE)
case("min", lambda x: x.amin((0, 3)), IMAGE)
case("l2", lambda x: x.norm(dim=1, keepdim=True), M)
case("prod", lambda x: x.prod(0), M)
case("prod_zeros", lambda x: (x - x.detach().clamp(max=0)).prod(0), [3, 9])
case("logsumexp", lambda x: x.logsumexp((1, 3)), IMAGE)
case("cumsum", lambda x: x.cumsum(1), IMAGE)
case("cumsum_back", lambda x: x.flip(-1).cumsum(-1).flip(-1) - x, M)
case("flip", lambda x: x.flip(0, -1), IMAGE)
case("stack", lambda a, b: torch.stack([a, b, a], -2), M, M)
case("split", lambda x: x.split(3, -1)[0] * x.split([6, 1], -1)[1], M)
case("detach", lambda x: x * x.detach(), M)
for name, (equation, *shapes) in {
    "batched": ("bij,bkj->bik", [2, 3, 4], [2, 5, 4]),
    "implicit": ("...ja, aB", [2, 1, 3, 4], [4, 5]),
    "diagonal": ("iji,j->i", [3, 4, 3], [4]),
    "chain": ("ij,...jk,...kl,m->l...i", [2, 3], [5, 1, 3, 4], [2, 4, 6], [3]),
    "outer": ("ij,ik->kji", [3, 2], [1, 4]),
}.items():
    case(f"einsum_{name}", lambda *tensors: torch.einsum(equation, *tensors), *shapes)
case("softmax", lambda x: x.softmax(-1), IMAGE)
case("log_softmax", lambda x: x.log_softmax(1), IMAGE)
case("concat", lambda a, b: torch.cat([a, b, a], -1), M, [5, 2])
case("views", lambda x: x.permute(2, 0, 3, 1)[:, :, 1:6:2].reshape(-1, 3), IMAGE)

case("pad", last(lambda x: F.pad(x, (2, -1, 0, 3), value=0.5)), IMAGE)
for mode in ["reflect", "replicate", "circular"]:
    case(f"pad_{mode}", lambda x: F.pad(x, (2, 3, 1, 0), mode), FIRST)
case("resize", last(lambda x: F.interpolate(x, (7, 3))), IMAGE)
case("resize_exact", lambda x: F.interpolate(x, (7, 3), mode="nearest-exact"), FIRST)
case("resize_linear", last(lambda x: F.interpolate(x, (9, 1), mode="bilinear")), IMAGE)
case("resize_1d", lambda x: F.interpolate(x[None], 11, mode="linear", align_corners=True)[0], M)
case("resize_3d", last(lambda x: F.interpolate(x, (3, 7, 4), mode="trilinear")), [1, 2, 4, 5, 3])
case("resize_cubic", last(lambda x: F.interpolate(x, (9, 3), mode="bicubic")), IMAGE)
for mode in ["bilinear", "bicubic"]:
    case(f"antialias_{mode}", lambda x: F.interpolate(x, (9, 2), mode=mode, antialias=True), FIRST)
case("depth_to_space", last(lambda x: F.pixel_shuffle(x, 2)), [2, 3, 2, 8])
case("depth_to_space_first", lambda x: F.pixel_shuffle(x, 2), [8, 3, 2])

case("batch_norm", last(lambda x, w, b: F.batch_norm(x, None, None, w, b, True)), IMAGE, [6], [6])
case("batch_norm_first", lambda x, w: F.batch_norm(x, None, None, w, training=True), FIRST, [6])
case("batch_norm_far", lambda x: F.batch_norm(x + 30, None, None, training=True), M)
stats = filled([6], 1, -4), filled([6], 2, 1)
case("batch_norm_given", last(lambda x, w, b: F.batch_norm(x, *stats, w, b)), IMAGE, [6], [6])
case("batch_norm_running", lambda x: running(x, *stats), [9, 6])
case("group_norm", last(lambda x, w, b: F.group_norm(x, 2, w, b)), IMAGE, [6], [6])
case("group_norm_first", lambda x, w, b: F.group_norm(x, 3, w, b), FIRST, [6], [6])
case("layer_norm", lambda x, w, b: F.layer_norm(x, [5, 6], w, b), IMAGE, [5, 6], [5, 6])
case("layer_norm_plain", lambda x: F.layer_norm(x, [7]), M)
case("layer_norm_axis", lambda x, w: F.layer_norm(x.movedim(1, -1), [6], w).movedim(-1, 1), FIRST, [6])

case("conv_relu", lambda x, w, b: F.conv2d(x, w, b, padding=1).relu(), FIRST, [3, 6, 3, 3], [3])
case("conv_relu6", lambda x, w: F.relu6(F.conv1d(x, w, stride=2)), [2, 2, 9], [3, 2, 2])
case("conv_summed", lambda x, w, b: F.conv2d(x, w, b).sum(), FIRST, [3, 6, 3, 3], [3])
case("conv_transpose", lambda x, w, b: F.conv_transpose2d(x, w, b, 2), FIRST, [6, 2, 2, 3], [2])
case("depthwise_conv", lambda x, w: F.conv2d(x, w.movedim(0, 1), groups=6), FIRST, [1, 6, 2, 2])
case(
    "separable_conv",
    lambda x, d, p, b: F.conv2d(F.conv2d(x, d.movedim(0, 1), groups=6), p, b),
    *(FIRST, [1, 6, 2, 2], [3, 6, 1, 1], [3]),
)
case("max_pool", last(lambda x: F.max_pool2d(x, 2, 1)), IMAGE)
case("avg_pool", last(lambda x: F.avg_pool2d(x, 2).sum(-1, keepdim=True)), IMAGE)
case("lp_pool", last(lambda x: F.lp_pool2d(x, 2, 2)), IMAGE)
case("upsample", last(lambda x: F.interpolate(x, scale_factor=(2, 3))), IMAGE)
case("dilate", lambda x, k: (x.unfold(-1, 3, 1) + k[:, None]).amax(-1), [2, 4, 9], [4, 3])
case("unfold", lambda x: F.unfold(x, 2, padding=1).reshape(2, 6, 2, 2, 5, 6), FIRST)
case("fold", lambda x: F.fold(x.reshape(2, 12, 6), (4, 3), 2), [2, 3, 2, 2, 3, 2])
