// Reads an ONNX file and its external data into a model.
import { host } from '#host';
import { ConvkitError } from './error.js';
import type { LoadOptions } from './generated/types.js';
import { info } from './init.js';
import type { ModelSource } from './model-source.js';
import { Model } from './model.js';
import { call, engine } from './runtime/engine.js';
import { copier, isBytes, loading, readBytes } from './runtime/files.js';
import { Handle, type Resource } from './runtime/handle.js';
import { describe, mismatch, readOptions, tagOf } from './runtime/messages.js';
import { mapValues } from './runtime/records.js';

export type { LoadOptions, ModelSource };

/** @internal */
export const LOAD_OPTIONS = ['externalData', 'trainable', 'outputs', 'inputShapes', 'algorithm'];

/** A model that has been read, and may still wait for external data. */
class OnnxFile extends Handle {}

function isLocation(source: unknown): source is string | URL {
  return typeof source === 'string' || tagOf(source) === 'URL';
}

/** Gives the bytes, or a path from which the engine takes them itself. */
async function read(source: ModelSource, name: string): Promise<Uint8Array | ArrayBuffer | string> {
  if (isLocation(source)) {
    const path = info().backend === 'native' ? await host.pathIfLarge?.(source) : undefined;
    return path ?? readBytes('loadModel', source);
  }
  if (/^(Blob|File)$/.test(tagOf(source)))
    return loading('loadModel: cannot read it', () => (source as Blob).arrayBuffer());
  throw mismatch(
    'loadModel',
    name,
    'a Uint8Array, an ArrayBuffer, a Blob, a URL or a path',
    source,
  );
}

/**
 * Finds the external file `name`, which the engine has checked to be a plain relative path. It must
 * lie under the model's folder. If the model is a link, as in Hugging Face's cache, the folder of
 * the file that it leads to counts too.
 */
async function beside(model: string | URL, name: string): Promise<URL | undefined> {
  const base = host.locate(model);
  if (/^(data|blob):$/.test(base.protocol)) return undefined;
  const path = name.split('/').map(encodeURIComponent).join('/');
  const url = new URL(path, base);
  const [file, ...folders] = await loading(`loadModel: cannot read ${url.href}`, async () => {
    const real = await host.followLinks(base);
    const found = await host.followLinks(url).catch(() => host.followLinks(new URL(path, real)));
    return [found, await host.followLinks(new URL('.', base)), new URL('.', real)];
  });
  if (folders.some(({ href }) => file.href.startsWith(href.replace(/\/?$/, '/')))) return file;
  throw new ConvkitError(
    'bad-model',
    `loadModel: external data ${describe(name)} is a link that leads out of the model's folder; ` +
      'if you trust it, pass its bytes in externalData',
  );
}

/**
 * Reads an ONNX model. A damaged file is `bad-model`, and one with operators, attributes or types
 * that convkit lacks is `unsupported`, with a list of them all.
 */
export async function loadModel(source: ModelSource, options: LoadOptions = {}): Promise<Model> {
  engine('loadModel');
  options = readOptions('loadModel', options, LOAD_OPTIONS);
  let given = options.externalData ?? {};
  if (tagOf(given) !== 'Object') {
    throw mismatch('loadModel', 'externalData', 'an object such as { name: bytes }', given);
  }
  // With everything in memory, nothing below waits, and so nothing needs a copy.
  if (![source, ...Object.values(given)].every(isBytes)) given = mapValues(given, copier());
  const bytes = isBytes(source) ? source : await read(source, 'source');
  const file = new OnnxFile(call('read.loadModel', bytes, options));
  try {
    for (let name; (name = call<string | undefined>('OnnxFile.missingData', file));) {
      const isGiven = Object.hasOwn(given, name);
      const data = isGiven
        ? given[name]
        : isLocation(source)
          ? await beside(source, name)
          : undefined;
      if (data === undefined) break; // The engine words the error.
      call('attach.loadModel', file, isBytes(data) ? data : await read(data, 'externalData'));
    }
    return new Model(call<Resource>('loadModel', file));
  } finally {
    file.dispose();
  }
}
