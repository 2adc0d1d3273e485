// Runs the conformance cases of tests/cases, whose README gives their form. Portable to a browser.

export const CASE_FILES = ['edges.jsonl', 'libnd4j.jsonl', 'pytorch.jsonl'];

const BOUNDS = { float32: 1e-4, float64: 1e-11, float16: 2e-3, bfloat16: 1.6e-2 };
const HALF_TYPES = {
  float16: { bits: 11, least: 2 ** -14, most: 65504 },
  bfloat16: { bits: 8, least: 2 ** -126, most: 3e38 },
};

export function parseCases(text) {
  return text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

function elementsOf({ shape, data, fill, start, step }) {
  if (data) return data.map(Number);
  const length = shape.reduce((a, b) => a * b, 1);
  return Array.from({ length }, (_, i) => (fill === undefined ? start + i * step : Number(fill)));
}

function expectedTensors({ expected }) {
  if (expected.error) return {};
  return expected.shape ? { result: expected } : expected;
}

const hasValues = (spec) => Object.keys(spec).length > 1;

/** A 16-bit type serves a case if its inputs are exact in it and its results fit. */
function fits(each, dtype) {
  const { bits, least, most } = HALF_TYPES[dtype];
  const finite = (specs) => specs.flatMap(elementsOf).filter(Number.isFinite).map(Math.abs);
  const inRange = (value) => value === 0 || (value >= least && value <= most);
  const exact = (value) =>
    value === 0 || Number.isInteger(value / 2 ** (Math.floor(Math.log2(value)) + 1 - bits));
  const inputs = finite([...each.args, each.options.bias].filter(Boolean));
  const peaks = Object.values(expectedTensors(each))
    .filter(hasValues)
    .map((spec) => finite([spec]).reduce((a, b) => Math.max(a, b), 0));
  return inputs.every((value) => inRange(value) && exact(value)) && peaks.every(inRange);
}

function compare(each, dtype, name, actual, spec) {
  if (actual.dtype !== dtype || String(actual.shape) !== String(spec.shape)) {
    throw new Error(`${name} is ${actual.dtype} [${actual.shape}], not ${dtype} [${spec.shape}]`);
  }
  if (!hasValues(spec)) return;
  const [got, wanted] = [actual.data(), elementsOf(spec)];
  const peak = wanted.filter(Number.isFinite).reduce((a, b) => Math.max(a, Math.abs(b)), 0);
  const slack = peak * Math.max(BOUNDS[dtype], each.tolerance ?? 0);
  const matches = (value, i) => {
    if (Number.isFinite(value)) return Math.abs(got[i] - value) <= slack;
    const anyNonFinite = Number.isNaN(value) && each.op !== 'maxPool';
    return anyNonFinite ? !Number.isFinite(got[i]) : Object.is(got[i], value);
  };
  const wrong = wanted.findIndex((value, i) => !matches(value, i));
  if (wrong >= 0) throw new Error(`${name}[${wrong}] is ${got[wrong]}, not ${wanted[wrong]}`);
}

/** Calls the case's operator, or its prepared form. */
function callOperator(ck, each, dtype, { algorithm, prepared }) {
  const build = (spec) => {
    if (!spec) return spec;
    const made = ck.tensor(elementsOf(spec), spec.shape, dtype);
    return spec.permute ? made.permute(spec.permute) : made;
  };
  const [x, ...others] = each.args.map(build);
  const options = { algorithm, ...each.options, bias: build(each.options.bias) };
  const out = build(each.options.out);
  let result;
  if (prepared) {
    const operator = ck[prepared](...others, { ...options, out: undefined });
    try {
      result = operator.run(x, out);
    } finally {
      operator.dispose();
    }
  } else {
    result = ck[each.op](x, ...others, { ...options, out });
  }
  if (out && result !== out) throw new Error('the result is not the handle given as out');
  return result;
}

/** Whether the variant ran: Winograd may decline. */
function runVariant(ck, each, dtype, variant) {
  let result;
  try {
    result = callOperator(ck, each, dtype, variant);
  } catch (error) {
    if (error instanceof ck.ConvkitError && error.code === each.expected.error) return true;
    if (variant.algorithm === 'winograd' && error.code === 'unsupported') return false;
    throw error;
  }
  if (each.expected.error) throw new Error(`expected the error ${each.expected.error}`);
  const actual = result instanceof ck.Tensor ? { result } : result;
  const expected = expectedTensors(each);
  const names = (tensors) => String(Object.keys(tensors).sort());
  if (names(actual) !== names(expected))
    throw new Error(`gave ${names(actual)}, not ${names(expected)}`);
  for (const name of Object.keys(expected))
    compare(each, dtype, name, actual[name], expected[name]);
  return true;
}

function variantsOf(ck, { op, options, expected }) {
  const variants = [{}];
  const prepared = `prepare${op[0].toUpperCase()}${op.slice(1)}`;
  if (prepared in ck) variants.push({ prepared });
  if (/conv/i.test(op) && !options.algorithm && !expected.error) {
    variants.push({ algorithm: 'direct' }, { algorithm: 'winograd' });
  }
  return variants;
}

/** Runs each case in every type and variant that serves it. Gives the runs of each type, and the failures. */
export function runCases(ck, cases) {
  const runs = {};
  const failures = [];
  for (const each of cases) {
    for (const dtype of Object.keys(BOUNDS)) {
      if (dtype in HALF_TYPES && !fits(each, dtype)) continue;
      for (const variant of variantsOf(ck, each)) {
        try {
          if (ck.scope(() => runVariant(ck, each, dtype, variant)))
            runs[dtype] = (runs[dtype] ?? 0) + 1;
        } catch (error) {
          failures.push(`${each.name} (${dtype}, ${JSON.stringify(variant)}): ${error.message}`);
        }
      }
    }
  }
  return { runs, failures };
}
