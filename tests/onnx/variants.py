"""What ONNX Runtime's quantiser and optimiser make of a model. Each function maps file to file."""

from functools import partial

import numpy as np
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType


class Noise(quantization.CalibrationDataReader):
    """Calibration data with the distribution of the recorded inputs."""

    def __init__(self, shapes):
        random = np.random.default_rng(0)
        draw = lambda: {name: random.standard_normal(shape, np.float32) for name, shape in shapes}
        self.batches = iter([draw() for _ in range(4)])

    def get_next(self):
        return next(self.batches, None)


def static(source, target, shapes, **options):
    quantization.quantize_static(source, target, Noise(shapes), **options)


def operators(source, target, shapes, **options):
    # Weights of 7 bits keep ONNX Runtime's products from saturating on processors that lack VNNI.
    static(source, target, shapes, quant_format=QuantFormat.QOperator, reduce_range=True, **options)


def dynamic(source, target, _shapes, **options):
    quantization.quantize_dynamic(source, target, **options)


def optimised(source, target, _shapes):
    options = onnxruntime.SessionOptions()
    # The level above this one writes a layout that only the same processor can run.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)


def dynamic_optimised(source, target, shapes):
    between = target.with_name("between.onnx")
    options = {"per_channel": True, "reduce_range": True}
    dynamic(source, between, shapes, op_types_to_quantize=["MatMul", "LSTM"], **options)
    optimised(between, target, shapes)
    between.unlink()


VARIANTS = {
    "optimised": optimised,
    "qdq": static,
    "qdq_per_channel": partial(static, per_channel=True, activation_type=QuantType.QUInt8),
    "qdq_16bit": partial(static, activation_type=QuantType.QUInt16, weight_type=QuantType.QInt16),
    "qdq_4bit": partial(static, per_channel=True, weight_type=QuantType.QInt4),
    "qoperator": partial(operators, per_channel=True, activation_type=QuantType.QUInt8),
    "qoperator_signed": operators,
    "dynamic": partial(dynamic, weight_type=QuantType.QUInt8),
    "dynamic_matmul": partial(dynamic, op_types_to_quantize=["MatMul"]),
    "dynamic_optimised": dynamic_optimised,
}
