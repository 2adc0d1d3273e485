// The WebAssembly back end: calls into a running module, and copies to and from its memory.
import { ConvkitError } from '../error.js';
import type { DataClass } from './arrays.js';
import { checked, type Engine, MOST_OPERANDS } from './engine.js';
import type { Resource } from './resource.js';

/** The functions of wasm/module/exports.cc, and Emscripten's own. */
export interface Exports {
  _names(): number;
  _call_function(index: number, args: number): number;
  _call_prepared(operator: number, x: number, out: number): number;
  _call_steady(model: number, stream: number): number;
  _operands(): number;
  _dense_address(tensor: number, writing: boolean): number;
  _release(type: number, address: number): void;
  /** Resolves once every worker has the module. */
  pthreadPoolReady: Promise<unknown>;
  stackSave(): number;
  stackRestore(top: number): void;
}

/** C++ refers to JavaScript's values by their index in `values`, which starts with undefined. */
export function wasmEngine(module: Exports, memory: WebAssembly.Memory, values: unknown[]): Engine {
  let operands = new Uint32Array();

  /** Gives the value at `index`, and forgets those from `count` on. */
  function take(count: number, index: number): unknown {
    const result = values[index];
    // Setting the length would shrink the array's store, and the next call would allocate another.
    while (values.length > count) values.pop();
    return result;
  }

  // A view is emptied when a memory that is not shared grows, and is then made again.
  function elementsOf(tensor: Resource, Data: DataClass, size: number, writing: boolean) {
    if (writing || !tensor.elements?.length) {
      const address = checked(module._dense_address(tensor.address, writing)) >>> 0;
      if (address === 0 && size > 0) return undefined;
      if (!tensor.elements?.length) tensor.elements = new Data(memory.buffer, address, size);
    }
    return tensor.elements;
  }

  return {
    names: take(1, module._names()) as string[],
    call(index, args) {
      const top = module.stackSave();
      const count = values.push(args) - 1;
      try {
        return take(count, module._call_function(index, count));
      } catch (cause) {
        // Either the module trapped, or a getter among the arguments threw.
        module.stackRestore(top);
        take(count, 0);
        if (!(cause instanceof WebAssembly.RuntimeError)) throw cause;
        throw new ConvkitError('internal', `${this.names[index]}: ${cause.message}`, { cause });
      }
    },
    runPrepared: (operator, x, out) => take(values.length, module._call_prepared(operator, x, out)),
    operands: () =>
      operands.length > 0
        ? operands
        : (operands = new Uint32Array(memory.buffer, module._operands(), MOST_OPERANDS)),
    runSteady: (model, stream) => take(values.length, module._call_steady(model, stream)),
    read(tensor, Data, size, into) {
      const elements = elementsOf(tensor, Data, size, false);
      if (elements) into.set(elements as never);
      return elements !== undefined;
    },
    write(tensor, Data, size, source) {
      const elements = elementsOf(tensor, Data, size, true);
      if (size > 0) elements?.set(source as never); // A detached array is empty, and would throw.
      return elements !== undefined;
    },
    release: (type, address) => module._release(type, address),
    heapBytes: () => memory.buffer.byteLength,
  };
}
