/** ONNX Runtime's global settings. Those that are not described here are accepted and ignored. */
export interface Env {
  /** The settings of the engine. */
  readonly wasm: {
    /** The threads to use, the caller's included. Without `proxy`, the first session fixes it. */
    numThreads?: number;
    /** Runs each session that is created from now on in a worker of its own. */
    proxy?: boolean;
    [setting: string]: unknown;
  };
  /** Accepted and ignored. */
  readonly webgl: Record<string, unknown>;
  /** Accepted and ignored. */
  readonly webgpu: Record<string, unknown>;
  /** `common` and `node` are `'convkit'`, which shows that an alias has taken effect. */
  readonly versions: {
    /** Stands for the version of onnxruntime-common. */
    readonly common: string;
    /** Absent, because libraries make a CDN's address of it and fetch ONNX Runtime's binaries. */
    readonly web?: string;
    /** Stands for the version of onnxruntime-node. */
    readonly node: string;
  };
  /** Accepted and ignored. */
  logLevel?: 'verbose' | 'info' | 'warning' | 'error' | 'fatal';
  /** Accepted and ignored. */
  debug?: boolean;
  /** Accepted and ignored. */
  trace?: boolean;
}

/** The global settings. Change them before you create a session. */
export const env: Env = {
  wasm: {},
  webgl: {},
  webgpu: {},
  versions: { common: 'convkit', node: 'convkit' },
  logLevel: 'warning',
};
