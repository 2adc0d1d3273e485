/// <reference lib="esnext.disposable" preserve="true" />
// The lifetime of what JavaScript holds in the engine's heap.
import { ConvkitError } from '../error.js';
import { engine } from './engine.js';
import { Resource } from './resource.js';

// Some browsers lack the symbol; compilers that lower `using` look for this one in its place.
(Symbol as { dispose?: symbol }).dispose ??= Symbol.for('Symbol.dispose');

export type { Resource };

function release(resource: Resource): void {
  engine('dispose').release(resource);
  resource.address = 0;
  resource.elements = resource.wrapper = undefined;
}

// Some hosts, such as workerd with an early compatibility date, have no finalizers.
const collector = globalThis.FinalizationRegistry && new FinalizationRegistry(release);

/** The handles that a scope will free. */
export type Owner = Set<Handle> | undefined;

/** Owns memory in the engine's heap. One that is dropped is freed after garbage collection. */
export abstract class Handle implements Disposable {
  readonly #resource: Resource;
  /** The scope that will free the resource. Without one, garbage collection frees it. */
  #owner: Owner;

  /** Only convkit can call this. Use `tensor`, `loadModel`, `prepareConv`, `adam` and their like. */
  constructor(resource: Resource, owner?: Owner) {
    if (!(resource instanceof Resource)) {
      const message = 'new: make one with tensor, loadModel, prepareConv, adam or their like';
      throw new ConvkitError('invalid-argument', message);
    }
    this.#resource = resource;
    resource.tag = (this as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
    this.#join(owner);
  }

  /** Frees its memory now. A second call does nothing. */
  dispose(): void {
    if (this.#resource.address === 0) return;
    this.#leave();
    release(this.#resource);
  }

  /** Calls `dispose`, so that a `using` declaration frees it. */
  [Symbol.dispose](): void {
    this.dispose();
  }

  #join(owner: Owner): void {
    this.#owner = owner;
    if (owner) owner.add(this);
    else collector?.register(this, this.#resource, this.#resource);
  }

  #leave(): void {
    if (this.#owner) this.#owner.delete(this);
    else collector?.unregister(this.#resource);
  }

  /** @internal A handle's resource, or undefined for any other value. */
  static resourceOf(value: unknown): Resource | undefined {
    return typeof value === 'object' && value && #resource in value ? value.#resource : undefined;
  }

  /** @internal */
  static move(handle: Handle, owner: Owner): void {
    if (handle.#resource.address === 0) return;
    handle.#leave();
    handle.#join(owner);
  }
}

/** @internal The address of the C++ object of a live handle of that class, else 0. */
export function addressOf(value: unknown, tag: 'Tensor' | 'Operator' | 'Model' | 'Stream'): number {
  const resource = Handle.resourceOf(value);
  return resource?.tag === tag ? resource.address : 0;
}
