// A small network that reads 28×28 images: two blocks of convolution, batch norm, ReLU and max
// pool, then a dense layer. It runs wherever convkit does, once `init()` has finished.
import * as ck from 'convkit';

export const SIDE = 28;
export const CLASSES = 10;
export const BATCH = 64;
const FEATURES = 7 * 7 * 32;

/** `parameters` are learned from gradients, and `buffers` are batch norm's running statistics. */
export function createNetwork(seed = 1) {
  const parameters = {
    conv1: ck.heNormal([3, 3, 1, 16], { seed }),
    scale1: ck.ones([16]),
    shift1: ck.zeros([16]),
    conv2: ck.heNormal([3, 3, 16, 32], { seed: seed + 1 }),
    scale2: ck.ones([32]),
    shift2: ck.zeros([32]),
    dense: ck.randomNormal([FEATURES, CLASSES], { seed: seed + 2, std: 0.01 }),
    bias: ck.zeros([CLASSES]),
  };
  const buffers = {
    mean1: ck.zeros([16]),
    variance1: ck.ones([16]),
    mean2: ck.zeros([32]),
    variance2: ck.ones([32]),
  };
  return { parameters, buffers };
}

function block(x, kernel, normalization) {
  const features = ck.batchNorm(ck.conv(x, kernel, { padding: 'same' }), normalization);
  return ck.maxPool(ck.relu(features), { window: [2, 2] });
}

/** From images `[N, 28, 28, 1]`, white on black from 0 to 1, to a score for each class. */
export function forward({ parameters: p, buffers: b }, images, training = false) {
  const norm1 = { weight: p.scale1, bias: p.shift1, mean: b.mean1, variance: b.variance1 };
  const norm2 = { weight: p.scale2, bias: p.shift2, mean: b.mean2, variance: b.variance2 };
  let x = block(images, p.conv1, { ...norm1, training });
  x = block(x, p.conv2, { ...norm2, training });
  return ck.add(ck.matmul(x.reshape([-1, FEATURES]), p.dense), p.bias);
}

const toImages = (pixels) => ck.tensor(pixels, [pixels.length / SIDE ** 2, SIDE, SIDE, 1]);

/** Learns from a `Float32Array` of pixels and an `Int32Array` of labels, and gives the loss. */
export function trainStep(network, optimizer, { pixels, labels }) {
  return ck.scope(() => {
    const images = toImages(pixels);
    const truth = ck.tensor(labels, [labels.length]);
    const loss = () => ck.crossEntropy(forward(network, images, true), truth);
    const { value, grads } = ck.valueAndGrad(loss, network.parameters);
    optimizer.step(grads);
    return value.data()[0];
  });
}

/** The likeliest class of each image in `pixels`. */
export function predict(network, pixels) {
  const classes = [];
  for (let start = 0; start < pixels.length; start += BATCH * SIDE ** 2) {
    const batch = pixels.subarray(start, start + BATCH * SIDE ** 2);
    const found = ck.scope(() =>
      ck
        .argmax(forward(network, toImages(batch)))
        .cast('int32')
        .data(),
    );
    classes.push(...found);
  }
  return classes;
}

/** The network as a model from `images` to `scores`, for any number of images. */
export function toModel(network) {
  return ck.scope(() =>
    ck.trace(
      ({ images }) => ({ scores: forward(network, images) }),
      { images: ck.zeros([1, SIDE, SIDE, 1]) },
      {
        parameters: { ...network.parameters, ...network.buffers },
        inputShapes: { images: ['batch', SIDE, SIDE, 1] },
      },
    ),
  );
}
