"""Writes one of Keras's classifiers, with random weights, into the folder that has its name.

    KERAS_BACKEND=tensorflow keras_twins.py FOLDER   writes twin.tflite
    KERAS_BACKEND=torch keras_twins.py FOLDER        then writes model.onnx with the same weights
"""

import sys
from pathlib import Path

import keras
import numpy as np

sys.path.append(str(Path(__file__).parents[2] / "onnx"))
from recording import record_run

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
keras.utils.set_random_seed(0)
network = getattr(keras.applications, folder.name)(
    weights=None, input_shape=(224, 224, 3), classifier_activation=None
)
pictures = np.random.default_rng(0).uniform(0, 255, (4, 224, 224, 3)).astype(np.float32)
weights = folder / "twin.weights.h5"

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    # With real statistics in the normalisations, the layers do not fade away.
    for layer in network.layers:
        if hasattr(layer, "momentum"):
            layer.momentum = 0.0
    network(pictures, training=True)
    network.save_weights(weights)
    x = keras.Input(batch_shape=(1, 224, 224, 3))
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(x, network(x)))
    (folder / "twin.tflite").write_bytes(converter.convert())
else:
    import torch

    network.load_weights(weights)
    weights.unlink()
    torch.onnx.export(network, torch.from_numpy(pictures[:1]), folder / "model.onnx", dynamo=False)
    record_run(folder, pictures[:1])
