// Reads an ONNX file and its external data into a model.
import { host } from '#host';
import { ConvkitError } from './error.js';
import { Model } from './model.js';
import { call, engine } from './runtime/engine.js';
import { loading, readBytes } from './runtime/files.js';
import { Handle, type Resource } from './runtime/handle.js';
import { describe, mismatch, readOptions, tagOf } from './runtime/messages.js';

/** A file: its bytes, a `Blob` or `File`, its URL, or in Node its path. */
export type ModelSource = Uint8Array | ArrayBuffer | Blob | URL | string;

export interface LoadOptions {
  /**
   * External data files, under the names that the model uses for them. Those not given here are
   * read from beside the model, if its source is a URL or a path.
   */
  externalData?: Readonly<Record<string, ModelSource>>;
  /**
   * Gives the model `parameters`, `buffers` and `save`, and runs that `valueAndGrad` can record.
   * Such a model is not planned, and so is slower. Default `false`.
   */
  trainable?: boolean;
}

/** @internal */
export const LOAD_OPTIONS = ['externalData', 'trainable'];

/** A model that has been read, and may still wait for external data. */
class OnnxFile extends Handle {}

function isLocation(source: unknown): source is string | URL {
  return typeof source === 'string' || tagOf(source) === 'URL';
}

async function bytesOf(source: ModelSource, name: string): Promise<Uint8Array | ArrayBuffer> {
  if (isLocation(source)) return readBytes('loadModel', source);
  if (/^(Uint8Array|ArrayBuffer)$/.test(tagOf(source))) return source as Uint8Array | ArrayBuffer;
  if (source instanceof Blob)
    return loading('loadModel: cannot read it', () => source.arrayBuffer());
  throw mismatch(
    'loadModel',
    name,
    'a Uint8Array, an ArrayBuffer, a Blob, a URL or a path',
    source,
  );
}

/** Where the external file `name` is, which the engine has found to be a plain relative path. */
async function beside(model: ModelSource, name: string): Promise<URL | undefined> {
  if (!isLocation(model)) return undefined;
  const base = host.locate(model);
  if (/^(data|blob):$/.test(base.protocol)) return undefined;
  const url = new URL(name.split('/').map(encodeURIComponent).join('/'), base);
  const [folder, file] = await loading(`loadModel: cannot read ${url.href}`, () =>
    Promise.all([host.followLinks(new URL('.', base)), host.followLinks(url)]),
  );
  if (file.href.startsWith(folder.href.replace(/\/?$/, '/'))) return file;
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
  const given = options.externalData ?? {};
  if (tagOf(given) !== 'Object') {
    throw mismatch('loadModel', 'externalData', 'an object such as { name: bytes }', given);
  }
  const bytes = await bytesOf(source, 'source');
  const file = new OnnxFile(call('OnnxFile.loadModel', bytes, options.trainable));
  try {
    for (let name; (name = call<string | undefined>('OnnxFile.missingData', file));) {
      const data = Object.hasOwn(given, name) ? given[name] : await beside(source, name);
      if (data === undefined) break; // The engine words the error.
      call('OnnxData.loadModel', file, await bytesOf(data, 'externalData'));
    }
    return new Model(call<Resource>('loadModel', file));
  } finally {
    file.dispose();
  }
}
