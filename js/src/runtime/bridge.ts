// What the bindings call in JavaScript, through wasm/glue/library.js or native/node.
import type { DType } from '../dtype.js';
import { Tensor } from '../tensor.js';
import { classOf, DATA_CLASSES } from './arrays.js';
import { fail, failWith, forgetFailure } from './engine.js';
import { Handle } from './handle.js';
import { describe, quote, tagOf, unknownOption } from './messages.js';
import { Resource } from './resource.js';

/** js/bindings/backend.h has the same order. */
enum Kind {
  Absent,
  Boolean,
  Number,
  String,
  Array,
  Bytes,
  Object,
  Function,
  Other,
}

const DTYPES = Object.keys(DATA_CLASSES) as DType[];

function kindOf(value: unknown): Kind {
  if (value === undefined || value === null) return Kind.Absent;
  switch (typeof value) {
    case 'boolean':
      return Kind.Boolean;
    case 'number':
      return Kind.Number;
    case 'bigint':
      return Number.isSafeInteger(Number(value)) ? Kind.Number : Kind.Other;
    case 'string':
      return Kind.String;
    case 'function':
      return Kind.Function;
  }
  if (Array.isArray(value)) return Kind.Array;
  if (value instanceof Handle) return Kind.Other;
  const tag = tagOf(value);
  if (tag === 'Uint8Array' || tag.endsWith('ArrayBuffer')) return Kind.Bytes;
  if (classOf(value)) return Kind.Array;
  return tag === 'Object' ? Kind.Object : Kind.Other;
}

/** Returns the first unknown key, or else a flat list of each given option's index and value. */
function fields(options: Record<string, unknown>, known: string[]): unknown[] | string {
  const given: unknown[] = [];
  for (const key in options) {
    const value = options[key];
    const index = known.indexOf(key);
    if (index < 0 && value !== undefined) return key;
    if (value !== undefined && value !== null) given.push(index, value);
  }
  return given;
}

/** Returns the function's result in an array, or undefined if the function threw. */
function callBack(fn: (...args: unknown[]) => unknown, args: unknown[]): [unknown] | undefined {
  forgetFailure();
  try {
    return [fn(...args)];
  } catch (error) {
    failWith(error);
    return undefined;
  }
}

export const bridge = {
  fail,
  kindOf,
  quote,
  unknownOption,
  fields,
  callBack,
  describe: (value: unknown) => describe(value),
  keys: Object.keys,
  values: Object.values,
  bytes: (source: Uint8Array | ArrayBuffer) =>
    ArrayBuffer.isView(source) ? source : new Uint8Array(source),
  out: (options: { out: unknown }) => options.out,
  null: () => null,
  boolean: Boolean,
  array: () => [],
  /** The names in a list such as "weight_layout, out". */
  split: (list: string) =>
    list.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()).split(/,\s*/),
  append: (array: unknown[], item: unknown) => void array.push(item),
  // `fromEntries` treats a key such as "__proto__", which a user's file may hold, as an ordinary one.
  zip: (keys: string[], values: unknown[]) =>
    Object.fromEntries(
      keys.map((key, i) => [key, values[i]] as const).filter((pair) => pair[1] !== undefined),
    ),
  /** Gives 0 unless `value` is a handle of `type`, and undefined if that has been disposed. */
  addressOf(value: unknown, type: number): number | undefined {
    const resource = Handle.resourceOf(value);
    return resource?.type === type ? resource.address || undefined : 0;
  },
  newResource: (type: number, address: number) => new Resource(type, address),
  newTensor: (type: number, address: number, dtype: number, shape: number[]) =>
    new Tensor(new Resource(type, address), DTYPES[dtype], shape),
};

export type Bridge = typeof bridge;
