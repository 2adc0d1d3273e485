// Makes a drawing look like MNIST's digits, which fit a box of 20 pixels and have their centre of
// mass at pixel 14, 14. The pen is as wide at any size of drawing.
import { SIDE } from '../../digits/network.js';
import { strokeAll } from '../strokes.js';

const BOX = 20;
const PEN = 2.4;

const context = new OffscreenCanvas(SIDE, SIDE).getContext('2d', { willReadFrequently: true });

function render(strokes, place) {
  context.fillRect(0, 0, SIDE, SIDE);
  strokeAll(
    context,
    strokes.map((stroke) => stroke.map((point) => point.map(place))),
    PEN,
  );
  const image = context.getImageData(0, 0, SIDE, SIDE);
  return {
    image,
    pixels: Float32Array.from({ length: SIDE ** 2 }, (_, i) => image.data[4 * i] / 255),
  };
}

function centreOfMass(pixels) {
  const moment = (arm) => pixels.reduce((sum, ink, i) => sum + ink * arm(i), 0);
  const mass = moment(() => 1);
  return [moment((i) => i % SIDE) / mass, moment((i) => Math.floor(i / SIDE)) / mass];
}

/** From strokes of `[x, y]` to `{ image, pixels }`: an `ImageData`, and the network's input. */
export function toDigit(strokes) {
  const points = strokes.flat();
  const extreme = (pick) =>
    [0, 1].map((axis) => points.reduce((far, point) => pick(far, point[axis]), points[0]?.[axis]));
  const [low, high] = [extreme(Math.min), extreme(Math.max)];
  const scale = (BOX - PEN) / (Math.max(high[0] - low[0], high[1] - low[1]) || 1);
  const boxed = (at, axis) => SIDE / 2 + (at - (low[axis] + high[axis]) / 2) * scale;
  const centre = centreOfMass(render(strokes, boxed).pixels);
  return render(strokes, (at, axis) => boxed(at, axis) + SIDE / 2 - centre[axis]);
}
