// Lets operators serve as callbacks, as in `tensors.map(relu).reduce(add)`.

/** Drops the index that an array's method passes in the place of an operator's options. */
export function unlessIndex<Options>(options: Options): Options | undefined {
  return typeof options === 'number' ? undefined : options;
}
