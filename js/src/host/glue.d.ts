// Emscripten's glue, which the build supplies. wasm/glue/export.js has its exports.
declare module '#glue' {
  export default function createEngine(settings: object): Promise<unknown>;
  export function serveThread(
    post: (message: unknown) => void,
    fail?: (error: unknown) => void,
  ): (data: unknown) => void;
}

declare module '#relaxed.wasm' {
  const module: WebAssembly.Module;
  export default module;
}
