// The grid of weights, its presets and its settings.
import { $, element } from './dom.js';

const BINOMIAL = [1, 4, 6, 4, 1];
const PRESETS = {
  Edges: { weights: [-1, -1, -1, -1, 8, -1, -1, -1, -1] },
  Emboss: { weights: [-2, -1, 0, -1, 1, 1, 0, 1, 2] },
  Sobel: { weights: [-1, 0, 1, -2, 0, 2, -1, 0, 1], offset: 128 },
  Sharpen: { weights: [0, -1, 0, -1, 5, -1, 0, -1, 0] },
  Blur: { weights: BINOMIAL.flatMap((y) => BINOMIAL.map((x) => x * y)) },
  Motion: { weights: Array.from({ length: 49 }, (_, i) => Number(i % 8 === 0)) },
  Invert: { weights: [0, 0, 0, 0, -1, 0, 0, 0, 0], offset: 255, normalize: false },
};

const cells = () => [...$('#kernel').children];
const readWeights = () => cells().map((cell) => cell.valueAsNumber || 0);

function showWeights(weights) {
  const size = Math.sqrt(weights.length);
  const inputs = weights.map((value, i) => {
    const ariaLabel = `Row ${Math.floor(i / size) + 1}, column ${(i % size) + 1}`;
    return element('input', { type: 'number', step: 'any', required: true, value, ariaLabel });
  });
  $('#kernel').replaceChildren(...inputs);
  $('#kernel').style.setProperty('--size', size);
  $('#kernel-size').value = size;
}

/** Crops the weights about their centre, or surrounds them with zeros. */
function resized(weights, size) {
  const before = Math.sqrt(weights.length);
  const source = (at) => at + (before - size) / 2;
  return Array.from({ length: size * size }, (_, i) => {
    const [y, x] = [source(Math.floor(i / size)), source(i % size)];
    return x >= 0 && x < before ? (weights[y * before + x] ?? 0) : 0;
  });
}

function shadeCells() {
  const weights = readWeights();
  const largest = Math.max(...weights.map(Math.abs)) || 1;
  cells().forEach((cell, i) => {
    cell.style.setProperty('--weight', Math.sqrt(Math.abs(weights[i]) / largest));
    cell.classList.toggle('negative', weights[i] < 0);
  });
}

/** `{ weights, offset }`, as they are to be applied. */
export function readKernel() {
  const invalid = $('#kernel-form input:invalid');
  if (invalid) throw new Error(`${invalid.ariaLabel ?? 'The amount to add'} needs a number.`);
  const weights = readWeights();
  const sum = weights.reduce((a, b) => a + b);
  // Decimals that cancel, such as 0.1 + 0.2 - 0.3, leave a rounding error in place of 0.
  const divisor = $('#normalize').checked && Math.abs(sum) > 1e-9 ? sum : 1;
  return { weights: weights.map((weight) => weight / divisor), offset: $('#offset').valueAsNumber };
}

export function setUpKernelEditor(onChange) {
  function changed(preset) {
    for (const button of $('#presets').children) button.ariaPressed = button.textContent === preset;
    shadeCells();
    onChange();
  }

  function choose(preset) {
    const { weights, offset = 0, normalize = true } = PRESETS[preset];
    showWeights(weights);
    $('#offset').value = offset;
    $('#normalize').checked = normalize;
    changed(preset);
  }

  for (const name of Object.keys(PRESETS)) {
    $('#presets').append(element('button', { type: 'button', onclick: () => choose(name) }, name));
  }
  $('#kernel-size').oninput = ({ target }) =>
    showWeights(resized(readWeights(), Number(target.value)));
  $('#kernel-form').oninput = () => changed();
  choose('Edges');
}
