// A model's time, and the table of its layers.
import { $, element, milliseconds, percent } from './dom.js';

let layers = [];

/** The operators of a fused layer, with a place for a line break after each. */
const breakable = (op) => op.split(/(?<=\+)/).flatMap((part) => [part, element('wbr')]);

function showLayers() {
  const total = layers.reduce((sum, { ms }) => sum + ms, 0) || 1;
  const slowest = layers.reduce((most, { ms }) => Math.max(most, ms), 0) || 1;
  const listed = [...layers.entries()];
  if ($('#slowest-first').checked) listed.sort(([, a], [, b]) => b.ms - a.ms);
  $('#layers tbody').replaceChildren();
  for (const [i, { op, name, shape, ms }] of listed) {
    const cells = [
      i + 1,
      breakable(op),
      name,
      shape.join(' × '),
      ms.toFixed(slowest < 0.1 ? 4 : 2),
      percent(ms / total),
    ];
    const row = element('tr', {}, ...cells.map((cell) => element('td', {}, ...[cell].flat())));
    row.style.setProperty('--bar', percent(ms / slowest));
    $('#layers tbody').append(row);
  }
  $('#layers').scrollTop = 0;
}

export function hideTimings() {
  $('#model-figures').hidden = $('#timings').hidden = true;
}

export function showTimings(timings) {
  ({ layers } = timings);
  const shapes = timings.settings.map(({ shape }) => shape);
  $('#timed-at').textContent = shapes.find((shape) => shape.length > 0)?.join(' × ') ?? '–';
  $('#model-time').textContent = milliseconds(timings.ms);
  $('#first-time').textContent = milliseconds(timings.firstMs);
  $('#layer-count').textContent = layers.length;
  $('#model-figures').hidden = $('#timings').hidden = false;
  $('#slowest-first').onchange = showLayers;
  showLayers();
}
