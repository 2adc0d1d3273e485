// The fields in which a model's inputs get their sizes, and the small ones their values.
import { $, element } from './dom.js';

/** For each input, its name and its fields. */
let rows = [];

export const isFixed = ({ shape }) => shape?.every((size) => typeof size === 'number') ?? false;

/** `settings` has each input's `{ shape, values }`. An input without `values` gets no field for them. */
export function showSettings(inputs, settings) {
  const field = (numbers, properties) =>
    element('input', { type: 'text', value: numbers.join(', '), ...properties });
  rows = inputs.map((input, i) => {
    const { shape, values } = settings[i];
    const declared = input.shape?.map((size) => (typeof size === 'number' ? size : '?'));
    return {
      name: input.name,
      title: `${input.name}: ${input.dtype} [${declared?.join(', ') ?? '…'}]`,
      shape: field(shape, { name: 'shape', readOnly: isFixed(input), hidden: shape.length === 0 }),
      values: values && field(values, { name: 'values', placeholder: 'random' }),
    };
  });
  const labels = rows.flatMap(({ name, title, shape, values }) => {
    if (shape.hidden) return [element('label', {}, `${title} holds`, values)];
    const size = element('label', {}, title, shape);
    return values ? [size, element('label', {}, `${name} holds`, values)] : [size];
  });
  $('#model-inputs').replaceChildren(...labels);
}

function readShape(name, text) {
  const sizes = text.split(/[\s,x×[\]]+/).filter(Boolean);
  if (sizes.every((size) => /^[1-9]\d*$/.test(size))) return sizes.map(Number);
  throw new Error(`The size of “${name}” must be whole numbers from 1, such as 1, 3, 256, 256.`);
}

function readValues(name, text, shape) {
  const values = text
    .split(/[\s,[\]]+/)
    .filter(Boolean)
    .map(Number);
  if (!values.every(Number.isFinite)) {
    throw new Error(`The values of “${name}” must be numbers, such as 480, 640.`);
  }
  const size = shape.reduce((product, side) => product * side, 1);
  if (values.length === 0 || size % values.length === 0) return values;
  throw new Error(`“${name}” has a size of ${size}, which ${values.length} values cannot fill.`);
}

/** The setting of each input but that named `skipped`. */
export function readSettings(skipped) {
  return rows.map(({ name, ...fields }) => {
    if (name === skipped) return undefined;
    const shape = readShape(name, fields.shape.value);
    return { shape, values: fields.values && readValues(name, fields.values.value, shape) };
  });
}
