// The native back end: loads the Node-API addon, and calls into it.
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { classOf } from '../runtime/arrays.js';
import type { Bridge } from '../runtime/bridge.js';
import { checked, type Engine, MOST_OPERANDS } from '../runtime/engine.js';
import { messageOf } from '../runtime/messages.js';

/** The functions of native/node/module.cc. */
interface Addon extends Pick<Engine, 'runPrepared' | 'heapBytes'> {
  call(index: number, args: unknown[]): unknown;
  start(bridge: object, maxHeap: number): string[];
  runInto(model: number, stream: number, operands: Uint32Array): unknown;
  read(tensor: number, into: ArrayBufferView): boolean;
  write(tensor: number, source: ArrayLike<unknown>): boolean;
  release(address: number): void;
}

function engineOf(addon: Addon, bridge: Bridge, maxHeap: number): Engine {
  // Arrays are made here, since the addon's own would be of another realm under a test runner.
  const extended = {
    ...bridge,
    newTensor: (type: number, address: number, dtype: number, ...shape: number[]) =>
      bridge.newTensor(type, address, dtype, shape),
    newBytes: (size: number) => new Uint8Array(size),
  };
  const operands = new Uint32Array(MOST_OPERANDS);
  const names = checked(addon.start(extended, maxHeap));
  return {
    find(name) {
      const index = names.indexOf(name);
      return index < 0 ? undefined : (args) => addon.call(index, args);
    },
    runPrepared: addon.runPrepared,
    operands: () => operands,
    runInto: (model, stream) => addon.runInto(model, stream, operands),
    read: (tensor, _Data, _size, into) => addon.read(tensor.address, into),
    write(tensor, Data, size, source) {
      if (classOf(source)?.replace('Clamped', '') === Data.name)
        return addon.write(tensor.address, source);
      const converted = new Data(size);
      converted.set(source as never);
      return addon.write(tensor.address, converted);
    },
    release: ({ address }) => addon.release(address),
    heapBytes: addon.heapBytes,
  };
}

/** Starts the addon for this platform from the folder beside dist/node, or says why it cannot. */
export function loadAddon(moduleUrl: string, bridge: Bridge, maxHeap: number): Engine | string {
  const platform = `${process.platform}-${process.arch}`;
  try {
    const path = fileURLToPath(new URL(`../native/${platform}.node`, moduleUrl));
    if (!existsSync(path)) {
      return `the package has no native addon for ${platform}, which npm pack builds where there is a C++ compiler`;
    }
    // Unlike `require`, this gives each copy of the package its own instance, and no bundler follows it.
    const module = { exports: {} as Addon };
    process.dlopen(module, path);
    return engineOf(module.exports, bridge, maxHeap);
  } catch (error) {
    return `the native addon did not load: ${messageOf(error)}`;
  }
}
