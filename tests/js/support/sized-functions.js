// Functions of a picture `[1, height, width, 2]` that read its size, or seem not to and yet depend on it.

/** Gives those that must trace with dynamic axes, and those that no formula can follow. */
export function sizedFunctions(ck) {
  const weight = (...shape) => ck.keep(ck.randomNormal(shape, { seed: shape[0], std: 0.3 }));
  const [w3, w5, w2, element] = [
    weight(3, 3, 2, 2),
    weight(5, 5, 2, 2),
    weight(2, 2, 2, 2),
    weight(3, 3, 2),
  ];
  const sizes = (x) => x.shape.slice(1, 3);
  const pad = (x, amounts, mode) => ck.pad(x, { padding: sizes(x).map(amounts), mode });
  const resize = (x, size) => ck.resize(x, { size: sizes(x).map(size), mode: 'linear' });
  const halves = (total) => [Math.floor(total / 2), total - Math.floor(total / 2)];
  const toMultiple = (x, m) => pad(x, (n) => [0, (m - (n % m)) % m]);
  const same = (x, options) => ck.conv(x, w3, { padding: 'same', ...options });
  const crop = (x, size) =>
    sizes(x).reduce((y, n, i) => {
      const start = Math.floor((n - size(n, i)) / 2);
      return y.slice(i + 1, start, start + size(n, i));
    }, x);
  const upTo = (low, skip) => {
    const high = ck.convTranspose(low, w2, { stride: 2 });
    return ck.add(
      skip,
      pad(high, (n, i) => halves(sizes(skip)[i] - n)),
    );
  };
  const down = (x) => ck.maxPool(x, { window: [2, 2] });

  const followed = {
    'a slice whose end lies beyond the example': (x) => x.slice(1, 0, 1000),
    'a slice from the end': (x) => x.slice(1, -60),
    'a slice with a step': (x) => x.slice(1, 1, undefined, 3).slice(2, 0, -1),
    'all but the border': (x) => x.slice(1, 1, x.shape[1] - 1),
    'the first half': (x) => x.slice(1, 0, Math.floor(x.shape[1] / 2)),
    'a cap': (x) => x.slice(1, 0, Math.min(x.shape[1], 64)),
    'a resize to a cap': (x) => resize(x, (n) => Math.min(n, 64)),
    'a resize to at least some size': (x) => resize(x, (n) => Math.max(n, 100)),
    'a resize to a rounded quarter': (x) => resize(x, (n) => Math.round(n / 4)),
    'a resize to three halves': (x) => resize(x, (n) => Math.floor(n * 1.5)),
    'a resize to a multiple of 32': (x) => resize(x, (n) => Math.ceil(n / 32) * 32),
    'a resize to a fixed size': (x) => resize(x, () => 20),
    'SAME padding by hand, with stride 4': (x) => {
      const total = (n) => Math.max((Math.ceil(n / 4) - 1) * 4 + 5 - n, 0);
      return ck.conv(
        pad(x, (n) => halves(total(n))),
        w5,
        { stride: 4 },
      );
    },
    'SAME padding by hand, with a kernel below the stride': (x) => {
      const total = (n) => Math.max((Math.ceil(n / 4) - 1) * 4 + 3 - n, 0);
      return ck.conv(
        pad(x, (n) => halves(total(n))),
        w3,
        { stride: 4 },
      );
    },
    'padding to a multiple of 8': (x) => toMultiple(x, 8),
    'padding to a multiple of 64': (x) => toMultiple(x, 64),
    'padding to a multiple of 256': (x) => toMultiple(x, 256),
    'padding to a multiple on both sides': (x) =>
      pad(x, (n) => halves((16 - (n % 16)) % 16), 'replicate'),
    'a stride of 2, and then padding to a multiple': (x) => toMultiple(same(x, { stride: 2 }), 8),
    'padding only where the size is odd': (x) =>
      ck.relu(x.shape[1] % 2 ? pad(x, (_, i) => [0, 1 - i]) : x),
    'padding to at least some size': (x) => pad(x, (n) => [0, Math.max(100 - n, 0)]),
    'padding, a layer, and cropping back': (x) =>
      same(toMultiple(x, 16)).slice(1, 0, x.shape[1]).slice(2, 0, x.shape[2]),
    'cropping to a multiple': (x) => x.slice(1, 0, x.shape[1] - (x.shape[1] % 8)),
    'a centre crop': (x) => crop(x, (n) => Math.min(n, 16)),
    'a centre crop to half': (x) => crop(x, (n) => Math.ceil(n / 2)),
    'a U-Net that pads to its skips': (x) => {
      const middle = down(same(x));
      return upTo(upTo(same(down(middle)), middle), x);
    },
    'a U-Net that crops its skip': (x) => {
      const high = ck.convTranspose(down(x), w2, { stride: 2 });
      return ck.concat([high, crop(x, (_, i) => sizes(high)[i])]);
    },
    'a flattened picture': (x) => x.reshape([1, x.shape[1] * x.shape[2], 2]),
    "a strided 'same' convolution": (x) => same(x, { stride: 2 }),
    "a strided, dilated 'same' convolution": (x) => same(x, { stride: 2, dilation: 2 }),
    "a strided 'same' unfold": (x) => ck.unfold(x, { window: [3, 2], stride: 2, padding: 'same' }),
    "a strided 'same' dilate": (x) => ck.dilate(x, element, { stride: 3, padding: 'same' }),
    "a strided 'same' maxPool": (x) =>
      ck.maxPool(x, { window: [3, 3], stride: 2, padding: 'same' }),
    "a 'same' avgPool that counts the padding": (x) =>
      ck.avgPool(x, { window: [4, 3], stride: 2, padding: 'same', countPadding: true }),
    'a long circular pad': (x) => pad(x, () => [9, 12], 'circular'),
  };
  const refused = {
    'a mean by hand': (x) => ck.div(ck.sum(x, { axes: [1, 2] }), x.shape[1] * x.shape[2]),
    'a square root of the size': (x) => resize(x, (n) => Math.ceil(Math.sqrt(n))),
    'padding to a power of two': (x) => pad(x, (n) => [0, 2 ** Math.ceil(Math.log2(n)) - n]),
    'another layer for large pictures': (x) => (x.shape[1] > 2000 ? ck.relu(x) : ck.tanh(x)),
    'another layer for small pictures': (x) => (x.shape[1] < 5 ? ck.relu(x) : ck.tanh(x)),
    'a layer for each 30 rows': (x) =>
      Array.from({ length: Math.min(Math.ceil(x.shape[1] / 30), 9) }).reduce((y) => ck.tanh(y), x),
  };
  return { followed, refused };
}

export const DYNAMIC = { inputShapes: { x: [1, 'height', 'width', 2] } };
export const EXAMPLE = [1, 50, 48, 2];
export const SIZES = [
  ...Array.from({ length: 21 }, (_, i) => [i + 1, 1 + ((5 * i) % 21)]),
  [50, 48],
  [63, 65],
  [64, 64],
  [101, 99],
  [257, 30],
  [1080, 7],
  [5, 2049],
];
