// Reads what a URL, or in Node a path, leads to.
import { host } from '#host';
import { ConvkitError } from '../error.js';
import { messageOf, tagOf } from './messages.js';

/** Shortens text for a message, since a `data:` URL or a file's contents would fill the screen. */
export function shortened(text: string): string {
  return (text.length > 500 ? `${text.slice(0, 500)}…` : text).replace(/\p{Cc}/gu, '?');
}

/** Runs `work`, and turns its failure into `load-failed`, with the cause between the two texts. */
export async function loading<Result>(
  what: string,
  work: () => Result | Promise<Result>,
  remedy = '',
): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    if (cause instanceof ConvkitError) throw cause;
    throw new ConvkitError('load-failed', `${what}: ${shortened(messageOf(cause))}${remedy}`, {
      cause,
    });
  }
}

export async function fetchOk(url: URL, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(url, { signal });
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response;
}

/** Reads the bytes at `source`. A failure is `load-failed`, and its message starts with `call`. */
export function readBytes(call: string, source: string | URL): Promise<Uint8Array<ArrayBuffer>> {
  return loading(`${call}: cannot read ${shortened(String(source))}`, async () => {
    const url = host.locate(source);
    return host.readFile(url) ?? new Uint8Array(await (await fetchOk(url)).arrayBuffer());
  });
}

export function isBytes(source: unknown): source is Uint8Array | ArrayBufferLike {
  return /^(Uint8Array|(Shared)?ArrayBuffer)$/.test(tagOf(source));
}

/**
 * Gives a function that copies bytes, and passes on any other source. A call that has to wait before
 * it reads takes copies first, since its caller may reuse the memory as soon as it has the promise.
 * Bytes that are given twice are copied once, and `buffers` receives the copies.
 */
export function copier(
  buffers: ArrayBuffer[] = [],
): <Source>(source: Source) => Source | Uint8Array {
  const copies = new Map<unknown, Uint8Array<ArrayBuffer>>();
  return (source) => {
    if (!isBytes(source) || source.byteLength === 0) return source;
    if (!copies.has(source)) {
      const copy = ArrayBuffer.isView(source)
        ? new Uint8Array(source)
        : new Uint8Array(source).slice();
      copies.set(source, copy);
      buffers.push(copy.buffer);
    }
    return copies.get(source)!;
  };
}
