// Sound effects as small convolutional networks on `[1, samples, 1]`. All are causal, so a stream
// gives one sample for each that it takes.
import * as ck from 'convkit';

const TAPS = 255;
const ECHO_SECONDS = 0.22;

/** The taps that keep the frequencies from `low` to `high` hertz: two sincs under a Hann window. */
function bandPass(low, high, rate) {
  const below = (hertz, t) =>
    t === 0 ? (2 * hertz) / rate : Math.sin((2 * Math.PI * hertz * t) / rate) / (Math.PI * t);
  return Array.from({ length: TAPS }, (_, i) => {
    const t = i - (TAPS - 1) / 2;
    return (below(high, t) - below(low, t)) * Math.cos((Math.PI * t) / TAPS) ** 2;
  });
}

const filter = (x, taps, dilation = 1) =>
  ck.conv(x, ck.tensor(taps, [taps.length, 1, 1]), { padding: 'causal', dilation });

const EFFECTS = {
  Muffle: (x, rate) => filter(x, bandPass(0, 700, rate)),
  Telephone: (x, rate) => filter(x, bandPass(500, 3000, rate)),
  Echo: (x, rate) => filter(x, [0.08, 0.16, 0.32, 0.64], Math.round(ECHO_SECONDS * rate)),
  Fuzz(x, rate) {
    const clipped = ck.tanh(ck.mul(filter(x, bandPass(0, 2000, rate)), 25));
    return ck.mul(filter(clipped, bandPass(0, 6000, rate)), 0.2);
  },
};

/** A model from `x` to `y` for each effect, by name, at `rate` samples a second. */
export function traceEffects(rate) {
  const trace = (effect) =>
    ck.trace(
      ({ x }) => ({ y: effect(x, rate) }),
      { x: ck.zeros([1, 128, 1]) },
      { inputShapes: { x: [1, 'samples', 1] } },
    );
  return Object.entries(EFFECTS).map(([name, effect]) => [name, ck.scope(() => trace(effect))]);
}
