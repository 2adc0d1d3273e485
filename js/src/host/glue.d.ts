// Emscripten's glue, which the build supplies.
declare module '#glue' {
  export default function createEngine(settings: object): Promise<unknown>;
}
