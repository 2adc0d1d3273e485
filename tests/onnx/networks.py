"""The PyTorch networks that export.py writes. Each function gives a module and its input shapes.

The weights are random, so each network is tuned until every layer matters to its outputs.
"""

import torch
import torch.nn.functional as F
import torchvision
from torch import nn


def calibrate(network, run):
    """Gives the normalisations real statistics and scales, so that the layers do not fade away."""
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.momentum = 1
                module.weight.uniform_(0.5, 1.5)
                module.bias.normal_(0, 0.2)
            elif isinstance(module, nn.Conv2d) and module.bias is not None:
                module.bias.normal_(0, 0.1)
            if hasattr(module, "layer_scale"):
                module.layer_scale.uniform_(0.2, 0.6)
        network.train()
        run()
    return network.eval()


def calibrated(network, *shapes):
    inputs = [torch.randn(4, *shape) for shape in shapes]
    return calibrate(network, lambda: network(*inputs)), shapes


def classifier(name):
    """One of torchvision's classifiers, at its usual size."""
    video = name in torchvision.models.list_models(torchvision.models.video)
    network = torchvision.models.get_model(name)
    return calibrated(network, (3, 8, 112, 112) if video else (3, 224, 224))


class Wrapped(nn.Module):
    """A module whose forward pass is `function(inner, *inputs)`."""

    def __init__(self, inner, function):
        super().__init__()
        self.inner = inner
        self.function = function

    def forward(self, x, *more):
        return self.function(self.inner, x, *more)


def detector(network, size, score_layers):
    """Spreads the class scores apart, since the order of detections that tie is arbitrary."""
    x = torch.randn(2, 3, size, size)

    def run():
        features = network.backbone(network.transform.normalize(x))
        if hasattr(network, "head"):
            network.head(list(features.values()))

    calibrate(network, run)
    for layer in score_layers:
        nn.init.normal_(layer.weight, std=layer.weight[0].numel() ** -0.5)

    def detect(inner, x):
        found = inner([x[0]])[0]
        return found["boxes"], found["scores"], found["labels"]

    return Wrapped(network, detect).eval(), [(3, size, size)]


def ssdlite():
    network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=4, detections_per_img=10, topk_candidates=50
    )
    return detector(network, 320, [each[1] for each in network.head.classification_head.module_list])


def ssdlite_one_nms():
    """The dynamo exporter cannot trace torchvision's post-processing, so this has a simpler one."""

    def detect(inner, x):
        images, _ = inner.transform([x[0]])
        features = list(inner.backbone(images.tensors).values())
        head = inner.head(features)
        scores, labels = head["cls_logits"][0].softmax(1)[:, 1:].max(1)
        scores, best = scores.topk(20)
        anchors = inner.anchor_generator(images, features)[0]
        boxes = inner.box_coder.decode_single(head["bbox_regression"][0, best], anchors[best])
        kept = torchvision.ops.nms(boxes, scores, 0.3)
        return boxes[kept], scores[kept], labels[best][kept]

    network, shapes = ssdlite()
    # onnxscript 0.5.6 names a folded bias after the layer's input, and so mixes up the biases of two
    # layers that share one. It leaves a layer that already has a bias its own name.
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module.bias is None:
            module.bias = nn.Parameter(0.01 * torch.randn(module.out_channels))
    return Wrapped(network.inner, detect).eval(), shapes


def faster_rcnn():
    network = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights_backbone=None,
        num_classes=4,
        min_size=160,
        max_size=160,
        rpn_post_nms_top_n_test=30,
        box_detections_per_img=10,
        box_head=torchvision.models.detection.faster_rcnn.TwoMLPHead(256 * 7 * 7, 64),
        box_predictor=None,
    )
    network.roi_heads.box_predictor = torchvision.models.detection.faster_rcnn.FastRCNNPredictor(64, 4)
    layers = [network.rpn.head.cls_logits, network.roi_heads.box_predictor.cls_score]
    return detector(network, 160, layers)


def lraspp():
    network = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)
    return calibrated(Wrapped(network, lambda inner, x: inner(x)["out"]), (3, 128, 128))


def raft_small():
    network = torchvision.models.optical_flow.raft_small()
    flow = lambda inner, a, b: inner(a, b, num_flow_updates=2)[-1]
    return calibrated(Wrapped(network, flow), (3, 128, 128), (3, 128, 128))


def vit():
    network = torchvision.models.VisionTransformer(64, 8, 2, 4, 64, 128, num_classes=100)
    nn.init.normal_(network.heads.head.weight, std=0.2)
    for name, parameter in network.named_parameters():
        if name.endswith("bias") or name == "class_token":
            nn.init.normal_(parameter, std=0.1)
    return network.eval(), [(3, 64, 64)]


def vit_small():
    network = torchvision.models.VisionTransformer(224, 16, 12, 6, 384, 1536)
    nn.init.normal_(network.heads.head.weight, std=0.05)
    return network.eval(), [(3, 224, 224)]


class EncoderLayer(nn.Module):
    """One layer of a BERT, spelled as Hugging Face's are."""

    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x):
        split = lambda layer: layer(x).unflatten(2, (self.heads, -1)).transpose(1, 2)
        query, key, value = map(split, (self.query, self.key, self.value))
        weights = (query @ key.transpose(2, 3) / query.shape[3] ** 0.5).softmax(3)
        x = self.first(x + self.mix((weights @ value).transpose(1, 2).flatten(2)))
        return self.second(x + self.feed(x))


def text_encoder(tokens=128):
    """The layers of MiniLM's shape, on embedded tokens."""
    return nn.Sequential(*(EncoderLayer(384, 12) for _ in range(6))).eval(), [(tokens, 384)]


def sentence_encoder():
    return text_encoder(12)


class WhisperEncoder(nn.Module):
    """Whisper-tiny's encoder: two convolutions and four layers of attention, on 30 s of sound."""

    def __init__(self, width=384):
        super().__init__()
        self.front = nn.Sequential(
            nn.Conv1d(80, width, 3, 1, 1), nn.GELU(), nn.Conv1d(width, width, 3, 2, 1), nn.GELU()
        )
        self.positions = nn.Parameter(0.1 * torch.randn(1500, width))
        options = {"activation": "gelu", "batch_first": True, "norm_first": True}
        layers = (nn.TransformerEncoderLayer(width, 6, 4 * width, **options) for _ in range(4))
        self.layers = nn.Sequential(*layers, nn.LayerNorm(width))

    def forward(self, x):
        return self.layers(self.front(x).transpose(1, 2) + self.positions)


def whisper_encoder():
    return WhisperEncoder().eval(), [(80, 3000)]


class VocoderStage(nn.Module):
    """HiFi-GAN's upsampling, and the mean of three stacks of dilated residual layers."""

    def __init__(self, inputs, stride):
        super().__init__()
        width = inputs // 2
        self.up = nn.ConvTranspose1d(inputs, width, 2 * stride, stride, stride // 2)

        def pair(kernel, dilation):
            conv = lambda each: nn.Conv1d(width, width, kernel, padding=kernel // 2 * each, dilation=each)
            return nn.Sequential(nn.LeakyReLU(0.1), conv(dilation), nn.LeakyReLU(0.1), conv(1))

        stack = lambda kernel: nn.ModuleList(pair(kernel, dilation) for dilation in (1, 3, 5))
        self.stacks = nn.ModuleList(stack(kernel) for kernel in (3, 7, 11))

    def forward(self, x):
        x = self.up(F.leaky_relu(x, 0.1))
        results = []
        for stack in self.stacks:
            y = x
            for pair in stack:
                y = y + pair(y)
            results.append(y)
        return (results[0] + results[1] + results[2]) / 3


def vocoder():
    """HiFi-GAN V2, on 100 frames, which are 1.2 s of sound."""
    stages = (VocoderStage(128 >> i, stride) for i, stride in enumerate((8, 8, 2, 2)))
    ends = (nn.LeakyReLU(), nn.Conv1d(8, 1, 7, padding=3), nn.Tanh())
    return nn.Sequential(nn.Conv1d(80, 128, 7, padding=3), *stages, *ends).eval(), [(80, 100)]


def block(inputs, outputs, kernel=3, stride=1, groups=1, activation=nn.ReLU):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation())


class Crnn(nn.Module):
    """Text recognition: convolutions, two bidirectional LSTM layers and a bidirectional GRU."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            block(1, 16), nn.MaxPool2d(2), block(16, 32), nn.MaxPool2d(2), block(32, 32, stride=(2, 1))
        )
        self.lstm = nn.LSTM(128, 48, num_layers=2, bidirectional=True)
        self.gru = nn.GRU(96, 32, bidirectional=True)
        self.classes = nn.Linear(64, 37)
        for name, parameter in [*self.lstm.named_parameters(), *self.gru.named_parameters()]:
            nn.init.normal_(parameter, std=0.2 if "weight_ih" in name else 0.1)

    def forward(self, x):
        columns = self.features(x).flatten(1, 2).permute(2, 0, 1)
        return self.classes(self.gru(self.lstm(columns)[0])[0])


def crnn():
    return calibrated(Crnn(), (1, 32, 96))


class SmallCnn(nn.Module):
    """Has each kind of layer that ONNX Runtime's quantiser has an operator for."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(block(3, 32, stride=2), nn.MaxPool2d(2))
        self.residual = block(32, 32)
        self.separable = nn.Sequential(
            block(32, 32, groups=32, activation=nn.ReLU6), block(32, 32, 1, activation=nn.LeakyReLU)
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(32, 32, 1), nn.Sigmoid())
        self.head = nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), nn.Linear(1024, 64), nn.ReLU())
        self.classes = nn.Linear(64, 100)

    def forward(self, x):
        x = self.stem(x)
        x = x + self.residual(x)
        y = self.separable(x)
        logits = self.classes(self.head(torch.cat([x, y * self.gate(y)], 1)))
        return logits, logits.softmax(1)


def small_cnn():
    return calibrated(SmallCnn(), (3, 64, 64))


class SpatialTransformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.locate = nn.Sequential(block(3, 8, stride=4), nn.Flatten(), nn.Linear(512, 6))
        self.after = block(3, 8)

    def forward(self, x):
        theta = torch.eye(2, 3) + 0.3 * self.locate(x).reshape(-1, 2, 3)
        grid = F.affine_grid(theta, x.shape, align_corners=False)
        return self.after(F.grid_sample(x, grid, padding_mode="reflection", align_corners=False))


def spatial_transformer():
    return calibrated(SpatialTransformer(), (3, 32, 32))


DETECTORS = (ssdlite, ssdlite_one_nms, faster_rcnn)
OTHERS = (lraspp, raft_small, vit, crnn, small_cnn, spatial_transformer)
LARGE = (vit_small, text_encoder, sentence_encoder, whisper_encoder, vocoder)
NETWORKS = {each.__name__: each for each in DETECTORS + OTHERS + LARGE}
