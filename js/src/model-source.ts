/** A file: its bytes, a `Blob` or `File`, its URL, or in Node its path. */
export type ModelSource = Uint8Array | ArrayBufferLike | Blob | URL | string;
