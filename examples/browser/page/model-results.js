// What a model has made of a photo: a picture, or a quantised file. Each shows for as long as the
// pixel values with which it was made are chosen.
import { $, milliseconds, offer, percent, reveal } from './dom.js';

const ranges = new Map();

export function showCurrentResults() {
  for (const part of [$('#result'), $('#quantized')]) {
    part.hidden = ranges.get(part) !== $('#pixel-range').value;
  }
}

export function clearResults() {
  ranges.clear();
  showCurrentResults();
}

function keep(part, range) {
  ranges.set(part, range);
  showCurrentResults();
}

const sides = ([height, width]) => `${width} × ${height}`;

/** Shows what `runModelOnPhoto` gave, and returns its description. */
export function showRun({ png, kind, size, patch, isResized, isShrunk, ms, outputs }, request) {
  if (png) $('#result img').src = offer($('#result a'), png);
  keep($('#result'), png && request.range);
  const remarks = [
    isResized && ", the model's own size,",
    !isResized && isShrunk && ', shrunk so that the result fits in memory,',
    patch && ` in patches of ${sides(patch)},`,
  ];
  const outcome = { picture: 'a picture', mask: 'a mask, drawn over the photo' }[kind];
  const ran = `Ran on ${request.name} at ${sides(size)}${remarks.filter(Boolean).join('')}`;
  return `${ran} in ${milliseconds(ms)}. The result is ${outcome ?? `not a picture: ${outputs}`}.`;
}

/** Shows what `quantizeModel` gave, and returns its description. */
export function showQuantized({ file, size, error, bytes, ms }, request, modelName) {
  const kilobytes = (count) => `${Math.ceil(count / 1000).toLocaleString('en')} KB`;
  $('#quantized-size').textContent = bytes.map(kilobytes).join(' → ');
  $('#quantized-time').textContent = ms.map(milliseconds).join(' → ');
  $('#quantized-error').textContent = Number.isFinite(error) ? `0% → ${percent(error)}` : 'unknown';
  $('#quantized a').download = `${modelName.replace(/\.onnx$/i, '')}.int8.onnx`;
  offer($('#quantized a'), file);
  keep($('#quantized'), request.range);
  // By then the status above it has its last height.
  requestAnimationFrame(() => reveal($('#quantized')));
  const caution = 'The error is the root mean square on this photo, and may be larger on others.';
  return `Quantised on ${request.name} at ${sides(size)}. ${caution}`;
}
