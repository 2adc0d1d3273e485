/** Why a call failed. `bad-model` is a damaged file; `load-failed` a file, URL or worker. */
export type ErrorCode =
  | 'invalid-argument'
  | 'unsupported'
  | 'out-of-memory'
  | 'disposed'
  | 'not-initialized'
  | 'bad-model'
  | 'load-failed'
  | 'aborted'
  | 'internal';

/** What convkit throws. The engine keeps working, and no argument has changed, `out` aside. */
export class ConvkitError extends Error {
  /** Always `'ConvkitError'`. */
  override readonly name = 'ConvkitError';
  /** The kind of failure. The message names its cause. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}
