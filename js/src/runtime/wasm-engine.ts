// The WebAssembly back end: calls into a running module, and copies to and from its memory.
import { ConvkitError } from '../error.js';
import type { DataClass } from './arrays.js';
import { type Binding, checked, type Engine, MOST_OPERANDS } from './engine.js';
import { Handle } from './handle.js';
import type { Resource } from './resource.js';

/** The raw exports of wasm/module/exports.cc, and Emscripten's own. */
export interface Exports {
  _call_prepared(operator: number, x: number, out: number): number;
  _call_run_into(model: number, stream: number): number;
  _operands(): number;
  _dense_address(tensor: number, writing: boolean): number;
  _release(type: number, address: number): void;
  /** Resolves once every worker has the module. */
  pthreadPoolReady: Promise<unknown>;
  stackSave(): number;
  stackRestore(top: number): void;
}

type EmbindFunction = (...args: unknown[]) => unknown;
interface EmbindClass {
  new (): object;
  prototype: Record<string, EmbindFunction | undefined>;
  /** Embind's handle of what `self` owns. Null leaves an error in the name of `method`. */
  borrow(method: string, self: unknown): object | null;
}

/** Finds what js/bindings has defined through Embind. */
function bindingOf(module: object, name: string): Binding | undefined {
  const defined = module as Record<string, unknown>;
  const free = defined[name] as EmbindFunction | undefined;
  if (free) return (args) => free(...args);
  const [className, methodName] = name.split('.');
  const Class = defined[className] as EmbindClass | undefined;
  const method = Class?.prototype[methodName];
  if (!Class || !method) return undefined;
  return (args) => {
    const resource = Handle.resourceOf(args[0]);
    let wrapper: object | null | undefined = resource?.wrapper;
    if (!(wrapper instanceof Class)) {
      if (!(wrapper = Class.borrow(methodName, args[0]))) return undefined;
      resource!.wrapper = wrapper;
    }
    return method.apply(wrapper, args.slice(1));
  };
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
    find(name) {
      const binding = bindingOf(module, name);
      if (!binding) return undefined;
      return (args) => {
        const top = module.stackSave();
        const count = values.length;
        try {
          return binding(args);
        } catch (cause) {
          // Either the module trapped, or a getter among the arguments threw.
          module.stackRestore(top);
          if (!(cause instanceof WebAssembly.RuntimeError)) throw cause;
          throw new ConvkitError('internal', `${name}: ${cause.message}`, { cause });
        } finally {
          take(count, 0);
        }
      };
    },
    runPrepared: (operator, x, out) => take(values.length, module._call_prepared(operator, x, out)),
    operands: () =>
      operands.length > 0
        ? operands
        : (operands = new Uint32Array(memory.buffer, module._operands(), MOST_OPERANDS)),
    runInto: (model, stream) => take(values.length, module._call_run_into(model, stream)),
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
    release: ({ type, address }) => module._release(type, address),
    heapBytes: () => memory.buffer.byteLength,
  };
}
