import { ConvkitError } from './error.js';
import { Handle, type Owner } from './runtime/handle.js';
import { mismatch, tagOf } from './runtime/messages.js';

let current: Owner;

/** @internal The innermost running scope, which owns the tensors made now. */
export function currentScope(): Owner {
  return current;
}

function isPlainObject(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** The handles in a value, however deep in arrays and plain objects. */
function handlesIn(root: unknown): Handle[] {
  if (root instanceof Handle) return [root];
  if (typeof root !== 'object') return [];
  const handles: Handle[] = [];
  // Iterating over a set also visits what is added meanwhile, and visits each value once.
  const found = new Set<unknown>([root]);
  for (const value of found) {
    if (value instanceof Handle) {
      handles.push(value);
    } else if (
      typeof value === 'object' &&
      value &&
      (Array.isArray(value) || isPlainObject(value))
    ) {
      for (const item of Object.values(value)) if (typeof item === 'object') found.add(item);
    }
  }
  return handles;
}

function refuseAsync(): never {
  throw new ConvkitError(
    'invalid-argument',
    'scope: fn must be synchronous, not async; await outside the scope',
  );
}

/**
 * Runs the synchronous `fn` and frees every tensor made in it, also when it throws. Tensors in
 * what it returns, in arrays and plain objects too, live on in the enclosing scope.
 */
export function scope<Result>(fn: () => Result): Result {
  if (typeof fn !== 'function') throw mismatch('scope', 'fn', 'a function', fn);
  if (tagOf(fn) === 'AsyncFunction') refuseAsync();
  const outer = current;
  const made = new Set<Handle>();
  current = made;
  try {
    const result = fn();
    if (tagOf(result) === 'Promise') {
      // The rest of the function would fail on freed tensors, and that would hide this error.
      (result as Promise<unknown>).catch(() => undefined);
      refuseAsync();
    }
    for (const handle of handlesIn(result)) if (made.has(handle)) Handle.move(handle, outer);
    return result;
  } finally {
    current = outer;
    for (const handle of made) handle.dispose();
  }
}

/** Exempts a tensor, or those in an array or plain object, from every scope, and returns it. */
export function keep<Kept extends object>(tensor: Kept): Kept {
  if (Object(tensor) !== tensor) throw mismatch('keep', 'the argument', 'a Tensor', tensor);
  for (const handle of handlesIn(tensor)) Handle.move(handle, undefined);
  return tensor;
}
