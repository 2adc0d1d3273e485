// The grid of weights, its presets and its settings.
import { $, element, say } from './dom.js';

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

const LARGEST = 7;
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/** The inputs of the largest kernel, row by row. A smaller one hides the outer ones, which keep their weights. */
const grid = Array.from({ length: LARGEST }, () =>
  Array.from({ length: LARGEST }, () =>
    // A field of the type 'number' does not say where its caret is.
    element('input', { type: 'text', autocomplete: 'off' }),
  ),
);

const cells = () => [...$('#kernel').children];
const numberIn = ({ value }) => Number(value.trim().replace(',', '.') || NaN);
const readWeights = () => cells().map((cell) => numberIn(cell) || 0);
let kernel;

/** The whole grid is one tab stop, which is `cell`. */
function makeTabStop(cell) {
  for (const each of grid.flat()) each.tabIndex = each === cell ? 0 : -1;
}

function showSize(size) {
  const middle = (list) => list.slice((LARGEST - size) / 2, (LARGEST + size) / 2);
  const shown = middle(grid).flatMap(middle);
  shown.forEach((cell, i) => {
    cell.ariaLabel = `Row ${Math.floor(i / size) + 1}, column ${(i % size) + 1}`;
  });
  $('#kernel').replaceChildren(...shown);
  $('#kernel').style.setProperty('--size', size);
  $('#kernel-size').value = size;
  makeTabStop(shown[0]);
}

function showWeights(weights) {
  for (const cell of grid.flat()) cell.value = 0;
  showSize(Math.sqrt(weights.length));
  cells().forEach((cell, i) => (cell.value = weights[i]));
}

function moveFocus(event) {
  if (!(event.key in ARROWS) || event.shiftKey) return;
  const [down, right] = ARROWS[event.key];
  const { selectionStart, selectionEnd, value } = event.target;
  if ((right < 0 && selectionEnd > 0) || (right > 0 && selectionStart < value.length)) return;
  event.preventDefault();
  const row = grid.findIndex((inputs) => inputs.includes(event.target));
  const next = grid[row + down]?.[grid[row].indexOf(event.target) + right];
  if (!next?.isConnected) return;
  next.focus();
  next.select();
}

/** Shades each cell by its weight, and tells the style sheet how long a number it has to fit. */
function styleCells() {
  const weights = readWeights();
  const largest = Math.max(...weights.map(Math.abs)) || 1;
  cells().forEach((cell, i) => {
    cell.style.setProperty('--weight', Math.sqrt(Math.abs(weights[i]) / largest));
    cell.style.setProperty('--characters', cell.value.length || 1);
    cell.classList.toggle('negative', weights[i] < 0);
  });
}

export function kernelFault() {
  const invalid = $('#kernel-form input:invalid');
  return invalid ? `${invalid.ariaLabel ?? 'The amount to add'} needs a number.` : '';
}

/** `{ weights, offset }` as they are to be applied. While a field lacks a number, they stay as they were. */
export const readKernel = () => kernel;

function update() {
  for (const cell of cells())
    cell.setCustomValidity(Number.isFinite(numberIn(cell)) ? '' : 'Enter a number.');
  const fault = kernelFault();
  say($('#kernel-status'), fault, fault !== '');
  if (fault) return;
  const weights = readWeights();
  const sum = weights.reduce((a, b) => a + b);
  // Decimals that cancel, such as 0.1 + 0.2 - 0.3, leave a rounding error in place of 0.
  const divisor = $('#normalize').checked && Math.abs(sum) > 1e-9 ? sum : 1;
  kernel = {
    weights: weights.map((weight) => weight / divisor),
    offset: $('#offset').valueAsNumber,
  };
}

export function setUpKernelEditor(onChange) {
  function changed(preset) {
    for (const button of $('#presets').children) button.ariaPressed = button.textContent === preset;
    styleCells();
    update();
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
  $('#kernel').onkeydown = moveFocus;
  $('#kernel').addEventListener('focusin', ({ target }) => makeTabStop(target));
  $('#kernel-size').oninput = ({ target }) => showSize(Number(target.value));
  $('#kernel-form').oninput = () => changed();
  choose('Edges');
}
