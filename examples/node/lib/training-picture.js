// Draws a training run: its loss curve, and test digits with what the network read.
import sharp from 'sharp';
import { SIDE } from '../../digits/network.js';

const [WIDTH, HEIGHT] = [960, 760];
const PLOT = { left: 70, right: WIDTH - 30, top: 50, bottom: 330 };
const [COLUMNS, CELL, ZOOM] = [14, 64, 2];
const [INK, FAINT, BLUE, GREEN, RED] = ['#222', '#ddd', '#1f6feb', '#1a7f37', '#cf222e'];

function text(x, y, words, { size = 14, fill = INK, anchor = 'middle' } = {}) {
  return `<text x="${x}" y="${y}" font-size="${size}" fill="${fill}" text-anchor="${anchor}">${words}</text>`;
}

const heading = (y, words) => text(32, y, words, { size: 17, anchor: 'start' });
const line = (points, style) => `<polyline points="${points.join(' ')}" fill="none" ${style}/>`;

/** Each step's loss and its running mean, on a logarithmic scale. */
function lossCurve(losses, epochs) {
  const logs = losses.map((loss) => Math.log10(Math.max(loss, 1e-4)));
  const low = Math.floor(logs.reduce((a, b) => Math.min(a, b)));
  const high = logs.reduce((a, b) => Math.max(a, b)) + 0.1;
  const x = (share) => PLOT.left + share * (PLOT.right - PLOT.left);
  const y = (log) => PLOT.bottom - ((log - low) / (high - low)) * (PLOT.bottom - PLOT.top);
  const curve = (values) => values.map((log, step) => [x((step + 1) / values.length), y(log)]);
  const means = logs.map((_, step) => {
    const near = logs.slice(Math.max(step - 10, step >> 1), step + Math.min(step, 10) + 1);
    return near.reduce((a, b) => a + b) / near.length;
  });

  const parts = [heading(30, 'Training loss')];
  for (let log = low; log <= high; log++) {
    parts.push(line([x(0), y(log), x(1), y(log)], `stroke="${FAINT}"`));
    parts.push(text(x(0) - 8, y(log) + 5, Number(`1e${log}`), { anchor: 'end' }));
  }
  for (let epoch = 0; epoch <= epochs; epoch += Math.ceil(epochs / 10)) {
    const at = x(epoch / epochs);
    parts.push(line([at, PLOT.top, at, PLOT.bottom], `stroke="${FAINT}"`));
    parts.push(text(at, PLOT.bottom + 20, epoch === 0 ? 'epoch 0' : epoch));
  }
  parts.push(line(curve(logs), `stroke="${BLUE}" opacity="0.3"`));
  parts.push(line(curve(means), `stroke="${BLUE}" stroke-width="2"`));
  return parts;
}

/** The test digits `shown`, in rows from `top` down. */
function digitRows(top, shown, { pixels, labels }, predictions) {
  return shown.flatMap((index, place) => {
    const left = 32 + (place % COLUMNS) * CELL;
    const upper = top + Math.floor(place / COLUMNS) * (CELL + 24);
    const dots = [...pixels.subarray(index * SIDE ** 2, (index + 1) * SIDE ** 2)].map((ink, i) =>
      ink > 0
        ? `<rect x="${i % SIDE}" y="${Math.floor(i / SIDE)}" width="1" height="1" fill-opacity="${ink}"/>`
        : '',
    );
    const [read, truth] = [predictions[index], labels[index]];
    const caption = read === truth ? read : `${read}, not ${truth}`;
    return [
      `<g transform="translate(${left} ${upper}) scale(${ZOOM})">`,
      `<rect width="${SIDE}" height="${SIDE}" fill="#f0f2f4"/>${dots.join('')}</g>`,
      text(left + SIDE, upper + ZOOM * SIDE + 17, caption, {
        size: read === truth ? 16 : 13,
        fill: read === truth ? GREEN : RED,
      }),
    ];
  });
}

export function drawTraining({ losses, epochs, test, predictions, result }) {
  const all = [...predictions.keys()];
  const wrong = all.filter((index) => predictions[index] !== test.labels[index]);
  const parts = [
    ...lossCurve(losses, epochs),
    heading(400, `The first test digits, as the network reads them: ${result}`),
    ...digitRows(416, all.slice(0, 2 * COLUMNS), test, predictions),
    heading(634, `Some of its ${wrong.length} mistakes`),
    ...digitRows(650, wrong.slice(0, COLUMNS), test, predictions),
  ];
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${HEIGHT}"
    font-family="sans-serif">${parts.join('')}</svg>`;
  return sharp(Buffer.from(svg)).flatten({ background: 'white' });
}
