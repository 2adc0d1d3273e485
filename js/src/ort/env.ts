/** ONNX Runtime's global settings. Those that are not described here are accepted and ignored. */
export interface Env {
  readonly wasm: {
    /** The threads to use, the caller's included. Without `proxy`, the first session fixes it. */
    numThreads?: number;
    /** Runs each session that is created from now on in a worker of its own. */
    proxy?: boolean;
    [setting: string]: unknown;
  };
  readonly webgl: Record<string, unknown>;
  readonly webgpu: Record<string, unknown>;
  /** Each is `'convkit'`, which lets a program see that an alias has taken effect. */
  readonly versions: { readonly common: string; readonly web: string; readonly node: string };
  logLevel?: 'verbose' | 'info' | 'warning' | 'error' | 'fatal';
  debug?: boolean;
  trace?: boolean;
}

export const env: Env = {
  wasm: {},
  webgl: {},
  webgpu: {},
  versions: { common: 'convkit', web: 'convkit', node: 'convkit' },
  logLevel: 'warning',
};
